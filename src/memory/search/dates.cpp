#include "memory/search/dates.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::memory {
namespace {

namespace chrono = std::chrono;

constexpr std::array<std::string_view, 12> month_names{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};

Day day_of(chrono::sys_days day) {
  return static_cast<Day>(day.time_since_epoch().count());
}

chrono::year_month_day calendar_day(Day day) {
  return chrono::sys_days(chrono::days(day));
}

Period week_of(Day day) {
  const auto monday = day - static_cast<Day>(chrono::weekday(calendar_day(day)).iso_encoding()) + 1;
  return {monday, monday + 6};
}

Period month_of(chrono::year_month month) {
  return {day_of(month / 1), day_of(month / chrono::last)};
}

/// A run of digits or of letters.
struct Piece {
  std::string_view text;
  std::string_view gap;  ///< What stands before it.

  int number(std::size_t fewest_digits, std::size_t most_digits, int least, int most) const {
    const auto value = text.size() >= fewest_digits && text.size() <= most_digits ? parse_count(text) : std::nullopt;
    return value && *value >= least && *value <= most ? static_cast<int>(*value) : 0;
  }
  int year() const { return number(4, 4, 1900, 2199); }
  int day() const { return number(1, 2, 1, 31); }
  int month() const {
    if (text.size() < 3) return 0;
    const auto* found = std::ranges::find_if(month_names, [&](std::string_view name) {
      return name == text || (name.starts_with(text) && (text.size() == 3 || text == "sept"));
    });
    return found == month_names.end() ? 0 : static_cast<int>(found - month_names.begin()) + 1;
  }
  bool is_joined() const { return gap == "-" || gap == "/" || gap == "." || gap == "_"; }
  bool is_close() const { return gap.size() <= 2 && gap.find('\n') == std::string_view::npos; }
};

/// With three empty ones at the end, so that a reader may look ahead.
std::vector<Piece> pieces_of(std::string_view text) {
  const auto kind = [&](std::size_t at) {
    return text[at] >= '0' && text[at] <= '9' ? 1 : text[at] >= 'a' && text[at] <= 'z' ? 2 : 0;
  };
  std::vector<Piece> pieces;
  for (std::size_t at = 0, gap = 0, end = 0; at < text.size(); at = end) {
    while (end < text.size() && kind(end) == kind(at)) ++end;
    if (kind(at) == 0) continue;
    const Piece piece{text.substr(at, end - at), text.substr(gap, at - gap)};
    const bool is_ordinal = piece.text == "st" || piece.text == "nd" || piece.text == "rd" || piece.text == "th";
    if (!is_ordinal && piece.text != "of") pieces.push_back(piece);
    gap = end;
  }
  pieces.resize(pieces.size() + 3);
  return pieces;
}

// Each gives how many pieces it has read.

std::size_t read_year_first(std::span<const Piece> at, Date& date) {
  date.year = at[0].year();
  if (!at[1].is_joined()) return 1;
  if (at[1].text == "w") date.week = at[2].number(1, 2, 1, 53);
  if (date.week != 0) return 3;
  date.month = at[1].number(1, 2, 1, 12);
  if (date.month == 0) return 1;
  return at[2].is_joined() && (date.day = at[2].day()) != 0 ? 3 : 2;
}

std::size_t read_in_words(std::span<const Piece> at, Date& date) {
  std::size_t size = 0;
  if (at[0].day() != 0 && at[1].is_close() && at[1].month() != 0) date.day = at[size++].day();
  date.month = at[size++].month();
  if (date.month == 0) return 1;
  if (date.day == 0 && at[size].is_close() && at[size].day() != 0) date.day = at[size++].day();
  if (at[size].is_close() && at[size].year() != 0) date.year = at[size++].year();
  // Alone, "may" and "jan" are more often something else.
  if (size == 1 && at[0].text.size() == 3) date = {};
  return size;
}

}  // namespace

Period Date::period(Day near) const {
  const auto its_year = year != 0 ? chrono::year(year) : calendar_day(near).year();
  if (week != 0) return week_of(day_of(its_year / 1 / 4) + 7 * (week - 1));
  if (month == 0) return {day_of(its_year / 1 / 1), day_of(its_year / 12 / 31)};
  if (day == 0) return month_of(its_year / month);
  return {day_of(its_year / month / day), day_of(its_year / month / day)};
}

std::vector<Date> find_dates(std::string_view text) {
  const auto lower = to_lower(text);
  const auto pieces = pieces_of(lower);
  std::vector<Date> dates;
  for (std::span rest(pieces); rest.size() > 3;) {
    Date date;
    rest = rest.subspan(rest[0].year() != 0 ? read_year_first(rest, date) : read_in_words(rest, date));
    if (date.year != 0 || date.month != 0) dates.push_back(date);
  }
  return dates;
}

std::optional<Period> find_period(std::string_view text) {
  for (const auto& date : find_dates(text)) {
    if (date.year != 0 && (date.month != 0 || date.week != 0)) return date.period();
  }
  return std::nullopt;
}

std::optional<Period> find_relative_period(std::string_view text, Day today) {
  const auto lower = to_lower(text);
  const auto month = calendar_day(today).year() / calendar_day(today).month();
  const auto year = static_cast<int>(month.year());
  for (const auto& [words, period] :
       std::initializer_list<std::pair<std::string_view, Period>>{{"today", {today, today}},
                                                                  {"yesterday", {today - 1, today - 1}},
                                                                  {"this week", week_of(today)},
                                                                  {"last week", week_of(today - 7)},
                                                                  {"this month", month_of(month)},
                                                                  {"last month", month_of(month - chrono::months(1))},
                                                                  {"this year", Date{year}.period()},
                                                                  {"last year", Date{year - 1}.period()}}) {
    if (lower.find(words) != std::string::npos) return period;
  }
  return std::nullopt;
}

Period parse_period(std::string_view text, std::string_view field) {
  if (const auto period = find_period(text)) return *period;
  if (const auto period = find_relative_period(text, current_day())) return *period;
  if (const auto year = Piece{text}.year()) return Date{year}.period();
  fail(ErrorKind::invalid, "{} must be a date like 2026-03-14, 2026-03 or 2026, and not '{}'", field,
       printable(text, 40));
}

Day current_day() {
  return day_of(chrono::floor<chrono::days>(chrono::system_clock::now()));
}

}  // namespace roost::memory
