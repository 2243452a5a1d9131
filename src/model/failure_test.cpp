#include "model/failure.hpp"

#include <gtest/gtest.h>

namespace roost::model {
namespace {

Failure answered(int status, std::string_view body = "", std::string_view header = "x", std::string_view value = "") {
  http::Headers headers;
  headers.add(header, value);
  return failure_of(status, headers, body);
}

TEST(ModelFailure, OnlyWhatMayPassIsTriedAgain) {
  for (const int status : {408, 409, 429, 500, 503, 529}) EXPECT_TRUE(next_delay(answered(status), 1)) << status;
  for (const int status : {400, 401, 403, 404, 413}) EXPECT_FALSE(next_delay(answered(status), 1)) << status;
  EXPECT_FALSE(next_delay(answered(429, R"({"error": {"code": "insufficient_quota"}})"), 1));
  EXPECT_FALSE(next_delay(answered(500, "", "x-should-retry", "false"), 1));
  EXPECT_FALSE(next_delay(answered(529), 8));
}

TEST(ModelFailure, TheServersDelayIsObeyedUnlessItIsHours) {
  EXPECT_EQ(next_delay(answered(429, "", "retry-after", "7"), 1), 7s);
  EXPECT_EQ(next_delay(answered(429, "", "retry-after-ms", "40"), 5), 40ms);
  EXPECT_FALSE(next_delay(answered(429, "", "retry-after", "7200"), 1));
  const auto usual = next_delay(answered(429, "", "retry-after", "Wed, 21 Oct 2026 07:28:00 GMT"), 3).value();
  EXPECT_TRUE(usual >= 1500ms && usual <= 2s);
}

TEST(ModelFailure, AFullContextIsToldFromOtherErrors) {
  EXPECT_TRUE(answered(400, R"({"error": {"message": "prompt is too long: 210000 tokens"}})").is_overflow);
  EXPECT_TRUE(answered(400, R"({"error": {"type": "exceed_context_size_error"}})").is_overflow);
  EXPECT_FALSE(answered(400, R"({"error": {"message": "bad image"}})").is_overflow);
  EXPECT_EQ(answered(502, "<html>down</html>\n").text, "<html>down</html>");
}

TEST(ModelFailure, AModelThatCannotSeeIsNotAskedAgain) {
  const auto failure = answered(500, R"({"error": {"message": "image input is not supported"}})");
  EXPECT_TRUE(failure.is_refusal);
  EXPECT_FALSE(next_delay(failure, 1));
}

}  // namespace
}  // namespace roost::model
