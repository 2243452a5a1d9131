#include "memory/timeline/periods.hpp"

#include <memory>

#include <unicode/timezone.h>
#include <unicode/unistr.h>

namespace roost::memory::timeline {
namespace {

namespace chrono = std::chrono;
using chrono::days;
using chrono::local_days;

bool is_zone(const std::string& name) {
  icu::UnicodeString canonical;
  UBool is_in_database = 0;
  UErrorCode status = U_ZERO_ERROR;
  icu::TimeZone::getCanonicalID(icu::UnicodeString::fromUTF8(name), canonical, is_in_database, status);
  return is_in_database != 0 && name != "Etc/Unknown" && name.find('\0') == std::string::npos;
}

chrono::seconds offset_at(Time time, const std::string& zone) {
  const std::unique_ptr<icu::TimeZone> rules(icu::TimeZone::createTimeZone(icu::UnicodeString::fromUTF8(zone)));
  std::int32_t standard = 0;
  std::int32_t summer = 0;
  UErrorCode status = U_ZERO_ERROR;
  rules->getOffset(static_cast<UDate>(time.time_since_epoch().count()), 0, standard, summer, status);
  return chrono::floor<chrono::seconds>(Duration(standard + summer));
}

chrono::year_month_day date_of(LocalTime time) {
  return chrono::year_month_day(chrono::floor<days>(time));
}

std::string day_text(LocalTime time) {
  const auto date = date_of(time);
  return fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
}

std::string clock_text(LocalTime time, std::string_view separator) {
  const auto seconds = (time - chrono::floor<days>(time)).count();
  return fmt::format("{1:02}{0}{2:02}{0}{3:02}", separator, seconds / 3600, seconds / 60 % 60, seconds % 60);
}

std::string week_text(LocalTime monday) {
  const auto thursday = chrono::floor<days>(monday) + days(3);
  const auto year = date_of(thursday).year();
  return fmt::format("{:04}-W{:02}", int{year}, (thursday - local_days(year / 1 / 1)).count() / 7 + 1);
}

/// Lenient: the caller writes the result out again, and compares.
LocalTime read_start(std::string_view name, Level level) {
  const auto number = [&](std::size_t at, std::size_t size = 2) {
    return static_cast<int>(parse_count(name.substr(std::min(at, name.size()), size)).value_or(0));
  };
  const chrono::year year(number(0, 4));
  if (level == Level::weekly) return local_days(year / 1 / 4) + days(7 * (number(6) - 1));
  const auto month = local_days(year / std::clamp(number(5), 1, 12) / 1);
  if (level == Level::monthly) return month;
  return month + days(number(8) - 1) + chrono::hours(number(11)) + chrono::minutes(number(13)) +
         chrono::seconds(number(15));
}

std::optional<Period> moment_of(const std::string& name, Level level) {
  const auto start = read_start(name, level);
  return name.starts_with(stamp_of(start) + "-") ? std::optional(Period{level, start}) : std::nullopt;
}

}  // namespace

void check_zone(const std::string& zone) {
  if (!is_zone(zone))
    fail(ErrorKind::invalid, "'{}' is not a time zone; give a name like Europe/Paris or UTC", printable(zone, 60));
}

std::string host_zone() {
  const std::unique_ptr<icu::TimeZone> rules(icu::TimeZone::createDefault());
  icu::UnicodeString id;
  std::string name;
  rules->getID(id).toUTF8String(name);
  return is_zone(name) ? name : "UTC";
}

LocalTime local_time(Time time, const std::string& zone) {
  return LocalTime(chrono::floor<chrono::seconds>(time.time_since_epoch()) + offset_at(time, zone));
}

std::string local_text(Time time, const std::string& zone) {
  const auto local = local_time(time, zone);
  const auto minutes = offset_at(time, zone).count() / 60;
  return fmt::format("{}T{}{}{:02}:{:02}", day_text(local), clock_text(local, ":"), minutes < 0 ? '-' : '+',
                     std::abs(minutes) / 60, std::abs(minutes) % 60);
}

std::string stamp_of(LocalTime time) {
  return day_text(time) + "/" + clock_text(time, "");
}

Period Period::around(LocalTime time, Level level) {
  const auto day = chrono::floor<days>(time);
  if (level == Level::hourly) return {level, chrono::floor<chrono::hours>(time)};
  if (level == Level::daily) return {level, day};
  if (level == Level::weekly) return {level, day - (chrono::weekday(day) - chrono::Monday)};
  if (level == Level::monthly) return {level, day - days(unsigned{date_of(day).day()} - 1)};
  return {level, time};
}

std::optional<Period> Period::of(std::string_view path) {
  if (!path.ends_with(".md") || !is_utf8(path) || !(path.starts_with("timeline/") || path.starts_with("comms/")))
    return std::nullopt;
  const auto names = split(path.substr(0, path.size() - 3), '/');
  if (names.size() == 4 && (names[0] == "comms" || names[1] == "raw"))
    return moment_of(names[2] + "/" + names[3], names[0] == "comms" ? Level::comms : Level::raw);
  for (const auto level : {Level::hourly, Level::daily, Level::weekly, Level::monthly}) {
    if (names.size() != 3 || names[1] != to_string(level)) continue;
    if (const auto period = around(read_start(names[2], level), level); period.path() == path) return period;
  }
  return std::nullopt;
}

LocalTime Period::end() const {
  if (level == Level::hourly) return start + 1h;
  if (level == Level::daily) return start + days(1);
  if (level == Level::weekly) return start + days(7);
  if (level == Level::monthly) return around(start + days(31), level).start;
  return start;
}

std::string Period::name() const {
  if (level == Level::hourly) return day_text(start) + "T" + clock_text(start, "").substr(0, 2);
  if (level == Level::daily) return day_text(start);
  if (level == Level::weekly) return week_text(start);
  if (level == Level::monthly) return day_text(start).substr(0, 7);
  return day_text(start) + " " + clock_text(start, ":").substr(0, 5);
}

std::string Period::path() const {
  return fmt::format("timeline/{}/{}.md", to_string(level), name());
}

std::vector<Period> Period::parents() const {
  if (level == Level::raw) return {around(start, Level::hourly)};
  if (level == Level::hourly) return {around(start, Level::daily)};
  if (level == Level::daily) return {around(start, Level::weekly), around(start, Level::monthly)};
  return {};
}

}  // namespace roost::memory::timeline
