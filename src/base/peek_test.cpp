#include "base/peek.hpp"

#include <gtest/gtest.h>

namespace roost {
namespace {

TEST(Peek, ReadsWhatIsMissingOrOfAnotherTypeAsEmpty) {
  const auto json = parse_json(R"({"a": [{"b": "x"}], "n": 3})");
  EXPECT_EQ(Peek(json)["a"].first()["b"].text(), "x");
  EXPECT_EQ(Peek(json)["n"].text(), "");
  EXPECT_FALSE(Peek(json)["n"]["deeper"].first());
  EXPECT_EQ(Peek(json)["a"].integer(), std::nullopt);
}

TEST(Peek, HalfACharacterDoesNotCostTheWholeMessage) {
  EXPECT_EQ(try_parse_json(R"("\ud83d\ude00 \\ud83d \ud83d \ude00")"), Json("😀 \\ud83d \uFFFD \uFFFD"));
  EXPECT_EQ(try_parse_json("\"\xff\""), Json("\uFFFD"));
  EXPECT_EQ(try_parse_json("{"), std::nullopt);
}

TEST(Peek, WhatIsTooDeepToStoreBecomesText) {
  const auto deep = std::string(40, '[') + std::string(40, ']');
  EXPECT_EQ(bounded(try_parse_json(deep).value(), 1000), Json(deep));
}

TEST(Clip, KeepsBothEndsAndWholeCharacters) {
  std::string text = "start";
  for (int count = 0; count < 1000; ++count) text += "é";
  for (const std::size_t limit : {100, 101, 102, 103}) {
    const auto clipped = clip(text + "end", limit);
    EXPECT_TRUE(clipped.starts_with("start") && clipped.ends_with("end"));
    EXPECT_EQ(clipped.find("\uFFFD"), std::string::npos);
  }
}

}  // namespace
}  // namespace roost
