#include "usage/csv.hpp"

#include <gtest/gtest.h>

namespace roost::usage {
namespace {

TEST(Csv, TextStaysOneCellAndNoFormula) {
  EXPECT_EQ(csv_text("a, \"b\""), R"("a, ""b""")");
  EXPECT_EQ(csv_text("two\r\n=lines"), R"("two  =lines")");
  EXPECT_EQ(csv_text("a-b@c"), R"("a-b@c")");
  for (const std::string formula : {"=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1"})
    EXPECT_EQ(csv_text(formula), "\"'" + formula + "\"");
  EXPECT_EQ(csv_text("\t=1"), R"("' =1")");
  EXPECT_EQ(csv_text("a;=1; b"), R"("a;'=1; b")");
}

}  // namespace
}  // namespace roost::usage
