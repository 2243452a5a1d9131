#include "memory/timeline/settings.hpp"

#include <array>

namespace roost::memory::timeline {
namespace {

constexpr Duration year = 365 * 24h;

std::optional<Duration> parse_retention(std::string_view text) {
  if (text == "forever") return std::nullopt;
  // A bare number would be seconds, where days were probably meant.
  const auto count = text.empty() ? std::nullopt : parse_count(text.substr(0, text.size() - 1));
  for (const auto& [letter, unit] : {std::pair<char, Duration>{'h', 1h}, {'d', 24h}, {'w', 7 * 24h}, {'y', year}}) {
    if (count && text.back() == letter && *count <= 200 * year / unit) return *count * unit;
  }
  fail(ErrorKind::invalid, "'{}' is not like 36h, 14d, 8w, 2y or forever", printable(text, 40));
}

void check(std::string_view name, const std::string& value) {
  try {
    if (name == "time_zone") check_zone(value);
    if (name.starts_with("keep_")) parse_retention(value);
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "{}: {}", name, error.what());
  }
}

}  // namespace

void Settings::apply(const Settings& change) {
  for_each_field<Settings>([&](std::string_view name, auto field) {
    const auto& value = change.*field;
    if (!value) return;
    if (value != "default") check(name, *value);
    this->*field = value == "default" ? std::nullopt : value;
  });
}

Settings Settings::with_defaults() const {
  Settings all{host_zone(), "default", "14d", "30d", "180d", "2y", "10y", "forever", "forever"};
  for_each_field<Settings>([&](std::string_view /*name*/, auto field) {
    if (this->*field) all.*field = this->*field;
  });
  return all;
}

std::optional<Duration> Settings::retention(Level level) const {
  const std::array by_level{&keep_comms, &keep_raw, &keep_hourly, &keep_daily, &keep_weekly, &keep_monthly};
  return parse_retention(by_level.at(static_cast<std::size_t>(level))->value());
}

std::optional<Duration> Settings::history() const {
  return parse_retention(keep_history.value());
}

}  // namespace roost::memory::timeline
