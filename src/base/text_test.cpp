#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace roost {
namespace {

TEST(Text, MalformedUtf8IsRecognised) {
  EXPECT_TRUE(is_utf8("aé€😀"));
  for (const char* bad : {"\x80", "\xC0\xAF", "\xE0\x80\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Text, OnlyAPossibleCharacterCountsAsIncomplete) {
  EXPECT_EQ(incomplete_utf8_tail("a\xF0\x9F\x98"), 3U);
  EXPECT_EQ(incomplete_utf8_tail("a😀"), 0U);
  EXPECT_EQ(incomplete_utf8_tail("a\xFF"), 0U);
}

TEST(Text, PrintableTextCannotDriveATerminal) {
  EXPECT_EQ(printable("a\x1B[2J\nb\xC2\x9B"), "a [2J b ");
  EXPECT_EQ(printable("éééé", 5), "éé…");
}

TEST(Text, ATimeOfAnyYearIsPrintedAsItWasRead) {
  for (const char* text : {"1969-12-31T23:59:59.250Z", "2030-01-31T12:00:00.000Z", "9999-12-31T23:59:59.999Z"})
    EXPECT_EQ(to_string(parse_time(text)), text);
}

RC_GTEST_PROP(Text, AnyBytesBecomeValidText, (const std::string& bytes)) {
  RC_ASSERT(is_utf8(to_utf8(bytes)));
  RC_ASSERT(is_utf8(printable(bytes, 10)));
}

RC_GTEST_PROP(Text, Base64SurvivesTheRoundTrip, (const std::string& bytes)) {
  RC_ASSERT(from_base64(to_base64(bytes)) == bytes);
}

}  // namespace
}  // namespace roost
