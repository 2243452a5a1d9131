#include "memory/merge.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <fmt/format.h>

#include "base/text.hpp"

namespace roost::memory {
namespace {

TEST(MergeText, LinesThatBothAddedAreNoConflict) {
  const auto merged = merge_text("a", "a\nb", "a\nc");
  EXPECT_EQ(merged.text, "a\nb\nc\n");
  EXPECT_FALSE(merged.has_conflict);
}

TEST(MergeText, AConflictInFrontMatterLeavesItYaml) {
  const auto merged = merge_text("---\r\nid: a\r\n---\r\n", "---\r\nid: b\r\n---\r\n", "---\r\nid: c\r\n---\r\n");
  EXPECT_EQ(merged.text, fmt::format("---\r\nid: b\r\n# {}\r\nid: c\r\n# end of conflict\r\n---\r\n", conflict_mark));
  EXPECT_TRUE(merged.has_conflict);
}

TEST(MergeText, NoNewLineOfEitherSideIsLost) {
  EXPECT_TRUE(rc::check([] {
    const auto text = [](const std::string& side) {
      const auto line = rc::gen::element<std::string>("a", "b", "=======", "<<<<<<< x", side + "1", side + "2");
      return join(*rc::gen::container<std::vector<std::string>>(line), "\n");
    };
    const auto ours = text("ours");
    const auto theirs = text("theirs");
    const auto merged = split(merge_text(text("base"), ours, theirs).text, '\n');
    for (const char* line : {"ours1", "ours2", "theirs1", "theirs2"})
      RC_ASSERT(std::ranges::count(merged, line) == std::ranges::count(split(join({ours, theirs}, "\n"), '\n'), line));
  }));
}

}  // namespace
}  // namespace roost::memory
