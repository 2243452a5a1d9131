#include "session/cron.hpp"

#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/testing.hpp"
#include "base/text.hpp"

namespace roost::session {
namespace {

using testing::error_of;
using testing::mentions;

/// The next three, in UTC.
std::string runs(std::string_view text, std::string_view after, const std::string& zone = "UTC") {
  auto time = parse_moment(after, "UTC");
  std::vector<std::string> found;
  while (found.size() < 3) {
    time = Cron::parse(text).next_after(time, zone);
    found.push_back(to_string(time).substr(0, 16));
  }
  return join(found, " ");
}

TEST(Cron, TakesListsRangesStepsAndNames) {
  const auto* friday = "2027-01-01 09:00";
  EXPECT_EQ(runs("*/25 * * * *", friday), "2027-01-01T09:25 2027-01-01T09:50 2027-01-01T10:00");
  EXPECT_EQ(runs(" 0\t9  * * MON-fri", friday), "2027-01-04T09:00 2027-01-05T09:00 2027-01-06T09:00");
  EXPECT_EQ(runs("5 1-9/8,23 1 feb *", friday), "2027-02-01T01:05 2027-02-01T09:05 2027-02-01T23:05");
  EXPECT_EQ(runs("0 0 * * sat-sun", friday), "2027-01-02T00:00 2027-01-03T00:00 2027-01-09T00:00");
  EXPECT_EQ(runs("0 0 29 2 *", friday), "2028-02-29T00:00 2032-02-29T00:00 2036-02-29T00:00");
  EXPECT_EQ(runs("0 0 * * 7", friday), runs("@weekly", friday));
}

TEST(Cron, EitherDayIsEnoughUnlessOneStartsWithAStar) {
  EXPECT_EQ(runs("0 0 5 * mon", "2027-01-01 00:00"), "2027-01-04T00:00 2027-01-05T00:00 2027-01-11T00:00");
  EXPECT_EQ(runs("0 0 */2 * mon", "2027-01-01 00:00"), "2027-01-11T00:00 2027-01-25T00:00 2027-02-01T00:00");
}

// Paris goes from 02:00 to 03:00 on 28 March 2027, and from 03:00 to 02:00 on 31 October, both at 01:00 UTC.
TEST(Cron, ASkippedTimeRunsOnceAtTheShift) {
  const auto* expected = "2027-03-28T01:00 2027-03-29T00:15 2027-03-29T00:45";
  EXPECT_EQ(runs("15,45 2 * * *", "2027-03-27 12:00", "Europe/Paris"), expected);
  EXPECT_EQ(runs("15,45 2 * * *", "2027-03-28 00:59:59.999", "Europe/Paris"), expected);
  EXPECT_EQ(runs("30 * * * *", "2027-03-28 00:00", "Europe/Paris"),
            "2027-03-28T00:30 2027-03-28T01:30 2027-03-28T02:30");
}

TEST(Cron, ARepeatedTimeRunsOnceUnlessEveryHourRuns) {
  EXPECT_EQ(runs("0 2 * * *", "2027-10-30 12:00", "Europe/Paris"),
            "2027-10-31T00:00 2027-11-01T01:00 2027-11-02T01:00");
  EXPECT_EQ(runs("0 3 * * *", "2027-10-30 12:00", "Europe/Paris"),
            "2027-10-31T02:00 2027-11-01T02:00 2027-11-02T02:00");
  EXPECT_EQ(runs("30 * * * *", "2027-10-31 00:00", "Europe/Paris"),
            "2027-10-31T00:30 2027-10-31T01:30 2027-10-31T02:30");
}

RC_GTEST_PROP(Cron, ADailyRunComesOnceEveryDayOfTheYear, ()) {
  const auto zone = *rc::gen::element<std::string>("America/New_York", "America/Santiago", "Australia/Lord_Howe");
  const auto cron =
      Cron::parse(fmt::format("{} {} * * *", *rc::gen::inRange(0, 60), *rc::gen::element(0, 1, 2, 3, 23)));
  const auto end = parse_moment("2028-01-01 00:00", zone);
  int count = 0;
  for (auto time = parse_moment("2027-01-01 00:00", zone) - 1ms; (time = cron.next_after(time, zone)) < end;) ++count;
  RC_ASSERT(count == 365);
}

TEST(Cron, AnErrorNamesTheField) {
  for (const auto& [text, named] : std::vector<std::pair<std::string, std::string>>{
           {"60 * * * *", "minute, '60'"},
           {"*/0 * * * *", "minute, '*/0'"},
           {"1,,2 * * * *", "minute"},
           {"* 9-5 * * *", "hour, '9-5'"},
           {"* * 0 * *", "day of the month, '0'"},
           {"* * * january *", "month, 'january'"},
           {"* * * * -1", "day of the week"},
           {"0 0 30 2 *", "never"},
           {"* * * *", "five fields"},
           {"@reboot", "five fields"},
       }) {
    const auto error = error_of([&] { Cron::parse(text); });
    EXPECT_EQ(error.kind(), ErrorKind::invalid);
    EXPECT_TRUE(mentions(error, named)) << error.what();
  }
}

TEST(Cron, OnlyTheDatabasesZonesAreKnown) {
  for (const auto* zone : {"UTC", "Etc/UTC", "Asia/Kolkata"}) check_time_zone(zone);
  for (const auto* zone : {"", "Mars/Olympus", "GMT+5", "Etc/Unknown", "\xff"}) {
    EXPECT_TRUE(mentions(error_of([&] { check_time_zone(zone); }), "not a time zone")) << zone;
  }
}

TEST(Cron, AMomentIsLocalUnlessItHasAnOffset) {
  const auto in_paris = [](std::string_view text) { return to_string(parse_moment(text, "Europe/Paris")); };
  EXPECT_EQ(in_paris("2027-01-05 09:00"), "2027-01-05T08:00:00.000Z");
  EXPECT_EQ(in_paris("2027-07-05T09:00:30"), "2027-07-05T07:00:30.000Z");
  EXPECT_EQ(in_paris("2027-01-05t09:00:00.123456z"), "2027-01-05T09:00:00.123Z");
  EXPECT_EQ(in_paris("2027-01-05T09:00:00-05:30"), "2027-01-05T14:30:00.000Z");
  EXPECT_EQ(in_paris("2027-03-28 02:30"), "2027-03-28T01:00:00.000Z");
  EXPECT_EQ(in_paris("2027-10-31 02:30"), "2027-10-31T00:30:00.000Z");
  for (const auto* text :
       {"", "tomorrow", "2027-01-05", "2027-02-30 09:00", "2027-01-05 24:00", "2027-01-05 09:00Zx"}) {
    EXPECT_TRUE(mentions(error_of([&] { in_paris(text); }), "not a time")) << text;
  }
}

}  // namespace
}  // namespace roost::session
