#include "usage/list_prices.hpp"

#include <gtest/gtest.h>

namespace roost::usage {
namespace {

TEST(ListPrices, OnlyADateAndThePrefixAreDropped) {
  EXPECT_EQ(undated("claude-haiku-4-5-20251001"), "claude-haiku-4-5");
  EXPECT_EQ(undated("gpt-5-2025-08-07"), "gpt-5");
  EXPECT_EQ(undated("models/gemini-2.5-flash"), "gemini-2.5-flash");
  for (const auto* id : {"", "-20251001", "claude-opus-4-5", "gpt-4-0613", "llama-12345678", "my/models/x"}) {
    EXPECT_EQ(undated(id), id);
  }
}

TEST(ListPrices, EachCanBeFoundAndNoneIsFree) {
  for (const auto& [id, price] : list_prices()) {
    EXPECT_EQ(undated(id), id);
    EXPECT_GT(price.input, 0) << id;
    EXPECT_GT(price.output, price.input) << id;
    EXPECT_GT(price.cache_read.value_or(price.input), 0) << id;
    EXPECT_LE(price.cache_read.value_or(price.input), price.input) << id;
    EXPECT_GE(price.cache_write.value_or(price.input), price.input) << id;
  }
}

}  // namespace
}  // namespace roost::usage
