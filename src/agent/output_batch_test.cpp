#include "agent/output_batch.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace roost::agent {
namespace {

RC_GTEST_PROP(OutputBatch, NeverSplitsACharacterEvenAcrossACrash, (const std::vector<std::uint8_t>& cuts)) {
  const std::string text = "aé€😀z😀😀é";
  std::array<std::string, 2> stored;
  OutputBatch::Held held;
  std::size_t at = 0;
  for (const auto cut : cuts) {
    const auto piece = text.substr(at, cut % 5);
    at += piece.size();
    OutputBatch batch(held);
    batch.add(false, piece);
    batch.add(true, piece);
    for (const auto& entry : batch.take()) {
      const auto& output = std::get<session::OutputBytes>(entry);
      RC_ASSERT(is_utf8(output.bytes));
      stored.at(output.is_error ? 1 : 0) += output.bytes;
    }
    held = batch.held();
  }
  RC_ASSERT(stored[0] + held[0] == text.substr(0, at));
  RC_ASSERT(stored[1] + held[1] == text.substr(0, at));
}

TEST(OutputBatch, GivesUpHalfACharacterAtTheEnd) {
  OutputBatch batch({});
  batch.add(false, "\xE2\x82");
  EXPECT_TRUE(batch.is_empty());
  batch.flush();
  EXPECT_EQ(std::get<session::OutputBytes>(batch.take().at(0)).bytes, "\xE2\x82");
}

}  // namespace
}  // namespace roost::agent
