#include "names.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"
#include "capture.hpp"
#include "wire/frame.hpp"

namespace roost::guest {
namespace {

using wire::append_big_endian;
using wire::big_endian;

constexpr std::uint32_t first_address = name_range + 256;
constexpr std::size_t most_names = 16384;

// RFC 1035, section 4.
constexpr std::size_t header_size = 12;
constexpr std::uint64_t address_in_internet = 0x0001'0001;
constexpr std::uint64_t answer_flags = 0x8480;
constexpr std::uint64_t recursion_desired = 0x0100;
constexpr std::uint64_t no_such_name = 3;

struct Question {
  std::string name;
  std::uint64_t type_and_class = 0;
  std::string_view bytes;
};

std::optional<Question> parse_question(std::string_view query) {
  // One question, in a standard query.
  if (query.size() < header_size || (query[2] & 0xF8) != 0 || big_endian(query.substr(4, 2)) != 1) return std::nullopt;
  std::vector<std::string> labels;
  auto at = header_size;
  for (; at < query.size() && query[at] != 0; at += 1 + labels.back().size()) {
    const auto size = static_cast<unsigned char>(query[at]);
    if (size > 63) return std::nullopt;
    labels.push_back(to_lower(query.substr(at + 1, size)));
  }
  if (at + 5 > query.size() || at - header_size > 254) return std::nullopt;
  return Question{join(labels, "."), big_endian(query.substr(at + 1, 4)),
                  query.substr(header_size, at + 5 - header_size)};
}

}  // namespace

std::string Names::answer(std::string_view query) {
  const auto question = parse_question(query);
  if (!question) return {};
  const bool exists = !question->name.empty() && !question->name.ends_with(".arpa");
  const bool has_answer = exists && question->type_and_class == address_in_internet;

  std::string reply(query.substr(0, 2));
  const auto asked = big_endian(query.substr(2, 2)) & recursion_desired;
  append_big_endian(reply, answer_flags | asked | (exists ? 0 : no_such_name), 2);
  for (const int count : {1, has_answer ? 1 : 0, 0, 0}) append_big_endian(reply, count, 2);
  reply += question->bytes;
  if (has_answer) {
    append_big_endian(reply, 0xC000 | header_size, 2);  // The question's name.
    append_big_endian(reply, address_in_internet, 4);
    append_big_endian(reply, 60, 4);  // Seconds for which it may be kept.
    append_big_endian(reply, 4, 2);
    append_big_endian(reply, address_of(question->name), 4);
  }
  return reply;
}

std::uint32_t Names::address_of(const std::string& name) {
  if (name == "localhost" || name.ends_with(".localhost")) return 0x7F000001;
  const auto [entry, is_new] = slots_.emplace(name, next_);
  if (is_new) {
    if (next_ == names_.size()) names_.emplace_back();
    slots_.erase(std::exchange(names_[next_], name));
    next_ = (next_ + 1) % most_names;
  }
  return first_address + static_cast<std::uint32_t>(entry->second);
}

std::string Names::host_at(std::uint32_t address) const {
  if (address - first_address < names_.size()) return names_[address - first_address];
  return fmt::format("{}.{}.{}.{}", address >> 24, address >> 16 & 255, address >> 8 & 255, address & 255);
}

}  // namespace roost::guest
