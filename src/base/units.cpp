#include "base/units.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost {
namespace {

struct Unit {
  std::string_view name;
  std::int64_t size;
};

constexpr std::array<Unit, 5> byte_units{{{"T", 1LL << 40}, {"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"", 1}}};
constexpr std::array<Unit, 6> time_units{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}, {"", 1000}}};

std::optional<std::int64_t> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const auto unit = std::ranges::find(units, trim({end, text.end()}), &Unit::name);
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  const double total = number * static_cast<double>(unit->size);
  if (!std::isfinite(total) || total < 0 || total > 1e18) return std::nullopt;
  return std::llround(total);
}

std::string format_quantity(std::int64_t count, std::span<const Unit> units, std::string_view zero) {
  for (const auto& unit : units) {
    if (count < unit.size) continue;
    const auto tenths = count % unit.size * 10 / unit.size;
    return tenths == 0 ? fmt::format("{}{}", count / unit.size, unit.name)
                       : fmt::format("{}.{}{}", count / unit.size, tenths, unit.name);
  }
  return std::string(zero);
}

}  // namespace

Time now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

Bytes parse_bytes(std::string_view text) {
  std::string upper(trim(text));
  for (auto& letter : upper) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  upper.resize(upper.size() - (upper.ends_with("IB") ? 2 : upper.ends_with('B') ? 1 : 0));
  if (const auto count = parse_quantity(upper, byte_units)) return {*count};
  fail(ErrorKind::invalid, "'{}' is not a size; write one like 512M or 20G", printable(text, 40));
}

Duration parse_duration(std::string_view text) {
  // The clocks count nanoseconds in 63 bits, so a longer wait would overflow them.
  constexpr Duration longest = 100 * 365 * 24h;
  const auto count = parse_quantity(trim(text), time_units);
  if (count && Duration(*count) <= longest) return Duration(*count);
  fail(ErrorKind::invalid, "'{}' is not a duration; write one like 90s, 5m or 24h", printable(text, 40));
}

std::string to_string(Bytes bytes) {
  return format_quantity(bytes.count, byte_units, "0");
}

std::string to_string(Duration duration) {
  return format_quantity(duration.count(), time_units, "0s");
}

std::string to_string(Time time) {
  // Not by the clock's own to_time_t(), whose nanoseconds end in the year 2262.
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, (time - whole).count());
}

Time parse_time(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* end = ::strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S.", &parts);
  const std::string_view rest = end != nullptr ? end : "";
  const auto milliseconds = rest.size() == 4 && rest.back() == 'Z' ? parse_count(rest.substr(0, 3)) : std::nullopt;
  if (!milliseconds) fail(ErrorKind::invalid, "'{}' is not a time like 2030-01-31T12:00:00.000Z", printable(text, 40));
  return Time(std::chrono::seconds(::timegm(&parts)) + Duration(*milliseconds));
}

}  // namespace roost
