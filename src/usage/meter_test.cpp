#include "usage/meter.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"

namespace roost::usage {
namespace {

/// "model input output cache_read cache_write"
std::string metered(std::string_view body, std::size_t piece = std::string_view::npos) {
  Meter meter;
  for (; !body.empty(); body.remove_prefix(std::min(piece, body.size()))) meter.feed(body.substr(0, piece));
  const auto read = meter.finish();
  if (!read.is_reported) return "unreported";
  return fmt::format("{} {} {} {} {}", read.model, read.input, read.output, read.cache_read, read.cache_write);
}

std::string events(const std::vector<std::string>& values, std::string_view end = "\n") {
  std::string stream;
  for (const auto& value : values) stream += fmt::format(": ping{0}event: x{0}data: {1}{0}{0}", end, value);
  return stream;
}

constexpr auto message_start = R"({"type":"message_start","message":{"model":"m","usage":{"input_tokens":10,)"
                               R"("cache_read_input_tokens":30,"cache_creation_input_tokens":40,"output_tokens":1}}})";
constexpr auto message_delta = R"({"usage":{"input_tokens":0,"cache_read_input_tokens":null,"output_tokens":20}})";
constexpr auto chat = R"({"model":"m","choices":[],"usage":{"prompt_tokens":80,"completion_tokens":20,)"
                      R"("total_tokens":100,"prompt_tokens_details":{"cached_tokens":30,"cache_write_tokens":40}}})";
constexpr auto response = R"({"model":"m","usage":{"input_tokens":80,"output_tokens":20,"total_tokens":100,)"
                          R"("input_tokens_details":{"cached_tokens":30,"cache_write_tokens":40},)"
                          R"("output_tokens_details":{"reasoning_tokens":5}}})";
constexpr auto gemini_start = R"({"usageMetadata":{"promptTokenCount":38,"candidatesTokenCount":2}})";
constexpr auto gemini =
    R"({"modelVersion": "m", "usageMetadata": {"promptTokenCount": 38, "thoughtsTokenCount": 5,)"
    R"( "toolUsePromptTokenCount": 2, "cachedContentTokenCount": 30, "candidatesTokenCount": 15 }})";

TEST(Meter, ReadsEachApiWhereverThePiecesEnd) {
  for (const std::size_t piece : {1, 2, 3, 7, 1000}) {
    for (const auto* end : {"\n", "\r\n", "\r"}) {
      EXPECT_EQ(metered(events({message_start, message_delta}, end), piece), "m 10 20 30 40");
      EXPECT_EQ(metered(events({R"({"usage":null})", chat, "[DONE]"}, end), piece), "m 10 20 30 40");
      EXPECT_EQ(metered(events({fmt::format(R"({{"response":{}}})", response)}, end), piece), "m 10 20 30 40");
      EXPECT_EQ(metered(events({gemini_start, gemini}, end), piece), "m 10 20 30 0");
    }
    EXPECT_EQ(metered(R"( {"model":"m","usage":{"input_tokens":1,"output_tokens":2}})", piece), "m 1 2 0 0");
    EXPECT_EQ(metered(chat, piece), "m 10 20 30 40");
    EXPECT_EQ(metered(response, piece), "m 10 20 30 40");
    EXPECT_EQ(metered(fmt::format("[{}\n,\r\n{}]", gemini_start, gemini), piece), "m 10 20 30 0");
  }
}

TEST(Meter, ReasoningThatOnlyTheTotalHoldsIsOutput) {
  EXPECT_EQ(metered(R"({"usage":{"prompt_tokens":5,"completion_tokens":1,"total_tokens":15}})"), " 5 10 0 0");
}

TEST(Meter, AnEventMaySpanLinesAndABrokenOneSpoilsNoOther) {
  EXPECT_EQ(metered("data: {\"a\":[\"cut\n\ndata:{\"usage\":\r\ndata: {\"output_tokens\":2}}\n\n"), " 0 2 0 0");
}

TEST(Meter, AStreamCutShortGivesWhatWasReported) {
  EXPECT_EQ(metered(events({message_start}) + R"(data: {"usage":{"output_tokens":2)"), "m 10 1 30 40");
  EXPECT_EQ(metered(events({R"({"model":"m","usage":null})"})), "unreported");
  EXPECT_EQ(metered("<html>Bad gateway</html>"), "unreported");
}

TEST(Meter, WhatTheModelWroteNeitherPassesForUsageNorHidesIt) {
  const std::string head = R"({"model":"m","usage":{"input_tokens":1},"content":[)";
  const std::string tail = R"(],"usage":{"output_tokens":2}})";
  for (const auto& written : std::vector<std::string>{
           R"({"text":"\"}],\"usage\":{\"input_tokens\":9}\n\ndata: {\"model\":\"x\"} \\"})",
           R"({"model":"x","usage":{"input_tokens":9},"input":{"usage":{"input_tokens":9}}})",
           std::string(100'000, '[') + std::string(100'000, ']'),
           "\"\\ud800\xff" + std::string(1 << 20, 'x') + '"',
       }) {
    const auto body = fmt::format("{}{}{}", head, written, tail);
    EXPECT_EQ(metered(body), "m 1 2 0 0");
    EXPECT_EQ(metered(events({body})), "m 1 2 0 0");
  }
}

TEST(Meter, HostileNumbersAreClamped) {
  EXPECT_EQ(metered(R"({"usage":{"input_tokens":-5,"output_tokens":1e999,"cache_read_input_tokens":"7",)"
                    R"("cache_creation_input_tokens":99999999999999999999999}})"),
            " 0 1000000000 0 1000000000");
  EXPECT_EQ(metered(R"({"usage":{"prompt_tokens":1,"prompt_tokens_details":{"cached_tokens":5}}})"), " 0 0 5 0");
}

RC_GTEST_PROP(Meter, AnyBodyGivesASaneReading, ()) {
  const auto pieces = *rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("{", "}", "[", "]", ",", ":", "\"", "\\", "\n", "data:", "\"usage\":{",
                                    "\"model\":\"", "\"input_tokens\":", "-", "9", "nan", "\xff"));
  Meter meter;
  for (const auto& piece : pieces) meter.feed(piece);
  const auto read = meter.finish();
  RC_ASSERT(read.input >= 0);
  RC_ASSERT(is_utf8(read.model));
}

TEST(Meter, KnowsThePathsThatGenerate) {
  for (const auto* path : {"/v1/messages?beta=true", "/v1/chat/completions", "/v1/responses", "/v1/responses/compact",
                           "/v1beta/models/m:generateContent", "/v1beta/models/m:streamGenerateContent"}) {
    EXPECT_TRUE(is_inference_path(path)) << path;
  }
  for (const auto* path : {"/v1/messages/count_tokens", "/v1/models", "/v1/files?x=/messages", ""}) {
    EXPECT_FALSE(is_inference_path(path)) << path;
  }
}

}  // namespace
}  // namespace roost::usage
