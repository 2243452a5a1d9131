#include "session/cron.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <unicode/basictz.h>
#include <unicode/timezone.h>
#include <unicode/tztrans.h>
#include <unicode/unistr.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::session {
namespace {

namespace chrono = std::chrono;
using Local = chrono::local_time<Duration>;

Local to_local(Time time, Duration offset) {
  return Local(time.time_since_epoch() + offset);
}

Time to_time(Local local, Duration offset) {
  return Time(local.time_since_epoch() - offset);
}

class Zone {
 public:
  explicit Zone(const std::string& name) {
    // ICU would take an unknown name for UTC, and GMT+5 for the opposite of the database's Etc/GMT+5.
    const auto id = icu::UnicodeString::fromUTF8(name);
    icu::UnicodeString canonical;
    UBool is_in_database = 0;
    UErrorCode status = U_ZERO_ERROR;
    icu::TimeZone::getCanonicalID(id, canonical, is_in_database, status);
    if (is_in_database == 0 || name.find('\0') != std::string::npos) {
      fail(ErrorKind::invalid, "'{}' is not a time zone; give a name like Europe/Paris or UTC", printable(name, 60));
    }
    rules_.reset(static_cast<icu::BasicTimeZone*>(icu::TimeZone::createTimeZone(id)));
  }

  Duration offset_at(Time time) const {
    std::int32_t standard = 0;
    std::int32_t summer = 0;
    UErrorCode status = U_ZERO_ERROR;
    rules_->getOffset(to_date(time.time_since_epoch()), 0, standard, summer, status);
    return Duration(standard + summer);
  }

  Time next_shift_after(Time time) const {
    icu::TimeZoneTransition shift;
    if (rules_->getNextTransition(to_date(time.time_since_epoch()), 0, shift) == 0) return Time::max();
    return Time(Duration(static_cast<std::int64_t>(shift.getTime())));
  }

  /// When the clocks first show `local`, or jump over it.
  Time first_reaching(Local local) const {
    std::int32_t standard = 0;
    std::int32_t summer = 0;
    UErrorCode status = U_ZERO_ERROR;
    rules_->getOffsetFromLocal(to_date(local.time_since_epoch()), UCAL_TZ_LOCAL_LATTER, UCAL_TZ_LOCAL_FORMER, standard,
                               summer, status);
    const auto time = to_time(local, Duration(standard + summer));
    return to_local(time, offset_at(time)) == local ? time : next_shift_after(time);
  }

 private:
  static UDate to_date(Duration since_epoch) { return static_cast<UDate>(since_epoch.count()); }

  std::unique_ptr<icu::BasicTimeZone> rules_;
};

struct Field {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  std::string_view words = {};  ///< For the values from `least` on.
};

constexpr Field minute_field{"minute", 0, 59};
constexpr Field hour_field{"hour", 0, 23};
constexpr Field day_field{"day of the month", 1, 31};
constexpr Field month_field{"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"};
constexpr Field weekday_field{"day of the week", 0, 7, "sun mon tue wed thu fri sat"};

[[noreturn]] void refuse(const Field& field, std::string_view text, std::string_view reason) {
  fail(ErrorKind::invalid, "in the cron expression's {}, '{}' {}", field.name, printable(text, 40), reason);
}

std::int64_t parse_value(const Field& field, std::string_view text) {
  const auto words = split(field.words, ' ');
  const auto word = std::ranges::find(words, to_lower(text));
  if (word != words.end()) return field.least + (word - words.begin());
  const auto number = parse_count(text);
  if (number && *number >= field.least && *number <= field.most) return *number;
  refuse(field, text,
         fmt::format("is not a number from {} to {}{}", field.least, field.most,
                     words.empty() ? "" : " or a name like " + words[1]));
}

/// *, A or A-B, with or without /STEP.
std::bitset<64> parse_range(const Field& field, std::string_view text) {
  const auto slash = text.find('/');
  const auto range = text.substr(0, slash);
  const bool has_step = slash != std::string_view::npos;
  const auto step = has_step ? parse_count(text.substr(slash + 1)).value_or(0) : 1;
  if (step < 1 || step > field.most + 1) refuse(field, text, fmt::format("needs a step from 1 to {}", field.most + 1));

  auto first = field.least;
  auto last = field.most;
  if (range != "*") {
    const auto dash = range.find('-');
    first = parse_value(field, range.substr(0, dash));
    if (dash != std::string_view::npos) {
      last = parse_value(field, range.substr(dash + 1));
    } else if (!has_step) {
      last = first;
    }
  }
  if (&field == &weekday_field && last == 0 && first > 0) last = 7;  // sat-sun
  if (first > last) refuse(field, text, "runs backwards");

  std::bitset<64> values;
  for (auto value = first; value <= last; value += step) values.set(static_cast<std::size_t>(value));
  return values;
}

std::bitset<64> parse_field(const Field& field, std::string_view text) {
  const auto comma_count = static_cast<std::size_t>(std::ranges::count(text, ','));
  const auto ranges = split(text, ',');
  if (ranges.size() != comma_count + 1) refuse(field, text, "has a comma too many");
  std::bitset<64> values;
  for (const auto& range : ranges) values |= parse_range(field, range);
  return values;
}

std::vector<std::string> fields_of(std::string_view text) {
  static constexpr auto shorthands = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"@hourly", "0 * * * *"},
      {"@daily", "0 0 * * *"},
      {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},
      {"@monthly", "0 0 1 * *"},
      {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"},
  });
  std::string spaced(trim(text));
  std::ranges::replace(spaced, '\t', ' ');
  for (const auto& [name, meaning] : shorthands) {
    if (to_lower(spaced) == name) return split(meaning, ' ');
  }
  auto fields = split(spaced, ' ');
  if (fields.size() == 5) return fields;
  fail(ErrorKind::invalid,
       "'{}' is not a cron expression; give five fields (minute, hour, day of the month, month, day of the week) like "
       "'0 9 * * 1-5', or @hourly, @daily, @weekly, @monthly or @yearly",
       printable(text, 60));
}

/// Takes the parts of a date and time off the front of a text.
class MomentReader {
 public:
  explicit MomentReader(std::string_view text) : whole_(text), rest_(trim(text)) {}

  Local local_time() {
    const chrono::year year(number(4, 9999));
    const chrono::month month(static_cast<unsigned>(number_after("-", 12)));
    const chrono::day day(static_cast<unsigned>(number_after("-", 31)));
    require((year / month / day).ok());
    Local local = chrono::local_days(year / month / day) + chrono::hours(number_after("Tt ", 23));
    local += chrono::minutes(number_after(":", 59));
    if (skip(":")) local += chrono::seconds(number(2, 60));
    if (skip(".")) local += fraction();
    return local;
  }

  /// Ends the text.
  std::optional<Duration> offset() {
    if (rest_.empty()) return std::nullopt;
    const int sign = rest_.starts_with('-') ? -1 : 1;
    Duration size{};
    if (!skip("Zz")) {
      size += chrono::hours(number_after("+-", 23));
      size += chrono::minutes(number_after(":", 59));
    }
    require(rest_.empty());
    return sign * size;
  }

 private:
  bool is_at(std::string_view any_of) const {
    return !rest_.empty() && any_of.find(rest_[0]) != std::string_view::npos;
  }

  bool skip(std::string_view any_of) {
    if (!is_at(any_of)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(int length, int most) {
    int value = 0;
    for (; length > 0; --length, rest_.remove_prefix(1)) {
      require(is_at(digits));
      value = value * 10 + (rest_[0] - '0');
    }
    require(value <= most);
    return value;
  }

  int number_after(std::string_view separators, int most) {
    require(skip(separators));
    return number(2, most);
  }

  Duration fraction() {
    require(is_at(digits));
    Duration sum{};
    for (Duration unit = 100ms; is_at(digits); unit /= 10) sum += unit * number(1, 9);
    return sum;
  }

  void require(bool condition) const {
    if (condition) return;
    fail(ErrorKind::invalid, "'{}' is not a time like '2027-01-05 09:00' or 2027-01-05T09:00:00+01:00",
         printable(whole_, 60));
  }

  static constexpr std::string_view digits = "0123456789";

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

Cron Cron::parse(std::string_view text) {
  const auto fields = fields_of(text);
  Cron cron;
  cron.minutes_ = parse_field(minute_field, fields[0]);
  cron.hours_ = parse_field(hour_field, fields[1]);
  cron.days_ = parse_field(day_field, fields[2]);
  cron.months_ = parse_field(month_field, fields[3]);
  cron.weekdays_ = parse_field(weekday_field, fields[4]);
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.is_either_day_enough_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  if (!cron.ever_fires()) refuse(day_field, fields[2], "is in none of the months given, so it would never fire");
  return cron;
}

Time Cron::next_after(Time time, const std::string& zone) const {
  const Zone clocks(zone);
  const bool is_hourly = hours_.count() == 24;

  // Each round looks at a stretch in which the offset stays the same.
  auto stretch = time;
  auto start = time + 1ms;
  while (true) {
    const auto offset = clocks.offset_at(stretch);
    const auto shift = clocks.next_shift_after(stretch);
    const auto local = first_from(to_local(start, offset));
    const auto run = to_time(local, offset);
    if (run >= shift) {
      if (!is_hourly && clocks.first_reaching(local) == shift) return shift;
      stretch = start = shift;
    } else if (is_hourly || clocks.first_reaching(local) == run) {
      return run;
    } else {
      start = run + 1ms;
    }
  }
}

/// Every date falls on every day of the week in some year, so it is enough that one date exists in a leap year.
bool Cron::ever_fires() const {
  constexpr chrono::year leap_year(2000);
  for (chrono::local_days day(leap_year / 1 / 1); day <= chrono::local_days(leap_year / 12 / 31);
       day += chrono::days(1)) {
    const chrono::year_month_day date(day);
    if (months_[unsigned(date.month())] && (is_either_day_enough_ || days_[unsigned(date.day())])) return true;
  }
  return false;
}

bool Cron::fires_on(chrono::local_days day) const {
  const chrono::year_month_day date(day);
  const bool by_date = days_[unsigned(date.day())];
  const bool by_weekday = weekdays_[chrono::weekday(day).c_encoding()];
  return months_[unsigned(date.month())] && (is_either_day_enough_ ? by_date || by_weekday : by_date && by_weekday);
}

Cron::LocalTime Cron::first_from(LocalTime start) const {
  auto minute = chrono::ceil<chrono::minutes>(start);
  while (true) {
    const auto day = chrono::floor<chrono::days>(minute);
    const auto of_day = static_cast<std::size_t>((minute - day).count());
    if (!fires_on(day)) {
      minute = day + chrono::days(1);
    } else if (hours_[of_day / 60] && minutes_[of_day % 60]) {
      return minute;
    } else {
      minute += 1min;
    }
  }
}

void check_time_zone(const std::string& zone) {
  const Zone known(zone);
}

Time parse_moment(std::string_view text, const std::string& zone) {
  MomentReader reader(text);
  const auto local = reader.local_time();
  const auto offset = reader.offset();
  return offset ? to_time(local, *offset) : Zone(zone).first_reaching(local);
}

}  // namespace roost::session
