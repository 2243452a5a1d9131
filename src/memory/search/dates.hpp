#pragma once

// Dates as people write them. Forms like 01/02/2024, which can mean two days, are not read.

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roost::memory {

/// Since 1970.
using Day = int;

/// Both ends belong to it.
struct Period {
  Day first = 0;
  Day last = 0;

  bool overlaps(const Period& other) const { return first <= other.last && other.first <= last; }
  bool operator==(const Period&) const = default;
};

/// What is left out is 0.
struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
  int week = 0;

  /// `near` gives the year, if this has none.
  Period period(Day near = 0) const;
};

/// "2024-05-08", "2024/05", "2024-W19", "8th of May, 2024", "May 8", "June", "2024"; in order.
std::vector<Date> find_dates(std::string_view text);

/// Of the first date that has a year, and more than that.
std::optional<Period> find_period(std::string_view text);

/// Of "today", "yesterday", "last week", "this month" and the like.
std::optional<Period> find_relative_period(std::string_view text, Day today);

/// Any of those, or a year. Throws `invalid`, naming `field`.
Period parse_period(std::string_view text, std::string_view field);

Day current_day();

}  // namespace roost::memory
