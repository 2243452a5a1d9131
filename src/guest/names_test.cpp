#include "names.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "wire/frame.hpp"

namespace roost::guest {
namespace {

std::string query_for(const std::string& name, char type = 1) {
  std::string query("id\1\0\0\1\0\0\0\0\0\0", 12);
  for (const auto& label : split(name, '.')) query += static_cast<char>(label.size()) + label;
  return query + std::string{0, 0, type, 0, 1};
}

std::uint32_t resolve(Names& names, const std::string& name) {
  const auto reply = names.answer(query_for(name));
  return static_cast<std::uint32_t>(wire::big_endian(std::string_view(reply).substr(reply.size() - 4)));
}

TEST(Names, AnAddressLeadsBackToItsName) {
  Names names;
  const auto first = resolve(names, "One.Example");
  EXPECT_NE(resolve(names, "two.example"), first);
  EXPECT_EQ(resolve(names, "one.example"), first);
  EXPECT_EQ(names.host_at(first), "one.example");
  EXPECT_EQ(names.host_at(0x0A000001), "10.0.0.1");
  EXPECT_EQ(resolve(names, "app.localhost"), 0x7F000001U);
  constexpr char ipv6 = 28;
  EXPECT_EQ(names.answer(query_for("one.example", ipv6)).size(), query_for("one.example").size());
}

TEST(Names, EndlessNamesReuseTheOldestAddresses) {
  Names names;
  const auto first = resolve(names, "first.example");
  for (int count = 0; count < 20'000; ++count) {
    const auto name = std::to_string(count) + ".example";
    ASSERT_EQ(names.host_at(resolve(names, name)), name);
  }
  EXPECT_NE(names.host_at(first), "first.example");
}

RC_GTEST_PROP(Names, ADamagedQueryGetsItsOwnIdOrNothing, (std::size_t place, char byte, std::size_t size)) {
  auto query = query_for("one.example");
  query[2 + place % (query.size() - 2)] = byte;
  const auto reply = Names().answer(query.substr(0, size % (query.size() + 1)));
  RC_ASSERT(reply.empty() || reply.starts_with("id"));
}

}  // namespace
}  // namespace roost::guest
