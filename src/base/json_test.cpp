#include "base/json.hpp"
#include "base/testing.hpp"

namespace roost::testing {
namespace {

struct Inner {
  Bytes size;
  Duration wait = 5s;
};
BOOST_DESCRIBE_STRUCT(Inner, (), (size, wait))

struct Outer {
  Inner inner;
  std::optional<int> count;
  Time time;
};
BOOST_DESCRIBE_STRUCT(Outer, (), (inner, count, time))

TEST(Json, AStructSurvivesTheRoundTrip) {
  const Outer sent{{gibibytes(3), 1500ms}, 7, now()};
  const auto got = decode<Outer>(encode(sent));
  EXPECT_EQ(std::tie(got.inner.size, got.inner.wait, got.count, got.time),
            std::tie(sent.inner.size, sent.inner.wait, sent.count, sent.time));
}

TEST(Json, AnOlderOrNewerPeerIsUnderstood) {
  const auto got = decode<Inner>(R"({"size": "1.5k", "added_later": 1})");
  EXPECT_EQ(got.size.count, 1536);
  EXPECT_EQ(got.wait, 5s);
}

TEST(Json, AnErrorNamesTheField) {
  EXPECT_TRUE(
      mentions(error_of([] { decode<Outer>(R"({"inner": {"size": "big"}})"); }), "inner: size: 'big' is not a size"));
  EXPECT_TRUE(
      mentions(error_of([] { decode<Outer>(R"({"cuont": 1})", UnknownFields::refuse); }), "unknown field 'cuont'"));
  EXPECT_TRUE(mentions(error_of([] { decode<Outer>(R"({"count": 9999999999})"); }), "count: expected a smaller"));
}

TEST(Json, DeepNestingIsRefused) {
  EXPECT_TRUE(mentions(error_of([] { parse_json(std::string(100'000, '[')); }), "too deep"));
}

TEST(Units, AreReadAsPeopleWriteThem) {
  for (const char* text : {"2G", "2g", "2GiB", "2 GB", "2048M", "2147483648"})
    EXPECT_EQ(parse_bytes(text), gibibytes(2));
  for (const char* text : {"90s", "90", "1.5m", "90000ms"}) EXPECT_EQ(parse_duration(text), 90s);
  for (const char* text : {"", "G", "-1", "nan", "inf", "1e9", "1X", "99999999999T"}) {
    EXPECT_EQ(error_of([&] { parse_bytes(text); }).kind(), ErrorKind::invalid) << text;
    EXPECT_EQ(error_of([&] { parse_duration(text); }).kind(), ErrorKind::invalid) << text;
  }
}

}  // namespace
}  // namespace roost::testing
