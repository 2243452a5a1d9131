#include "usage/budget.hpp"

#include <gtest/gtest.h>

namespace roost::usage {
namespace {

std::string end_of(Limit limit, const char* time) {
  return to_string(end_of_period(limit, parse_time(time)));
}

TEST(Budget, PeriodsEndAtMidnightInUtc) {
  EXPECT_EQ(end_of(Limit::daily, "2028-02-28T23:59:59.999Z"), "2028-02-29T00:00:00.000Z");
  EXPECT_EQ(end_of(Limit::daily, "2028-02-29T00:00:00.000Z"), "2028-03-01T00:00:00.000Z");
  EXPECT_EQ(end_of(Limit::monthly, "2027-01-31T12:00:00.000Z"), "2027-02-01T00:00:00.000Z");
  EXPECT_EQ(end_of(Limit::monthly, "2027-12-01T00:00:00.000Z"), "2028-01-01T00:00:00.000Z");
}

TEST(Budget, AYesAlwaysLeavesRoomToWork) {
  for (const auto limit : all_limits) {
    for (const Amount allowed : {0L, 1L, 5'000'000'000L}) {
      for (const Amount used : {allowed, 3 * allowed + 7}) EXPECT_GE(offer_for(limit, allowed, used, 1), used + 1);
    }
  }
  EXPECT_EQ(describe(Limit::daily, offer_for(Limit::daily, 5'000'000'000, 5'123'000'000, 1)), "$10.13");
}

}  // namespace
}  // namespace roost::usage
