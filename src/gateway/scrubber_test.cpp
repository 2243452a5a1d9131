#include "gateway/scrubber.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/digest.hpp"

namespace roost::gateway {
namespace {

/// From few letters, so that secrets overlap each other and themselves.
rc::Gen<std::string> words() {
  return rc::gen::container<std::string>(rc::gen::element('a', 'b', ' '));
}

RC_GTEST_PROP(Scrubber, WhereThePiecesEndMakesNoDifference, ()) {
  const auto first = *rc::gen::resize(6, rc::gen::nonEmpty(words()));
  const auto second = *rc::gen::resize(6, rc::gen::nonEmpty(words()));
  const auto pieces = *rc::gen::container<std::vector<std::string>>(rc::gen::resize(8, words()));
  Scrubber scrubber({{first, "1"}, {second, "2"}});
  std::string whole;
  std::string streamed;
  for (const auto& piece : pieces) {
    whole += piece;
    streamed += scrubber.feed(piece);
  }
  streamed += scrubber.finish();
  RC_ASSERT(streamed == scrubber.whole(whole));
  RC_ASSERT(streamed.find(first) == std::string::npos);
  RC_ASSERT(streamed.find(second) == std::string::npos);
}

TEST(Scrubber, WhatIsHeldBackDoesNotTellARightGuessFromAWrongOne) {
  for (const std::string& before : {std::string("no such page: "), std::string(1000, 'x')}) {
    Scrubber right({{"secret", "X"}});
    Scrubber wrong({{"secret", "X"}});
    EXPECT_EQ(right.feed(before + "sec"), wrong.feed(before + "sad"));
  }
}

TEST(Scrubber, AnEventIsNotHeldBack) {
  Scrubber scrubber({{"secret", "X"}});
  EXPECT_EQ(scrubber.feed("data: 1\n\n"), "data: 1\n\n");
  EXPECT_EQ(scrubber.feed("{\"a\": \"sec"), "{\"a\": \"");
  EXPECT_EQ(scrubber.feed("ret\"}"), "X\"}");
  EXPECT_EQ(scrubber.finish(), "");
}

TEST(Scrubber, ASecretIsFoundAtEachPlaceInBase64) {
  const std::string secret = "0123456789abcdefghij";
  const Scrubber scrubber(echoes_of(secret, "the stand-in"));
  for (const char* before : {"", "a", "ab", "abc"}) {
    const auto echo = to_base64(before + secret + "!");
    EXPECT_EQ(scrubber.whole(echo).find(echo.substr(8, 12)), std::string::npos) << before;
  }
}

}  // namespace
}  // namespace roost::gateway
