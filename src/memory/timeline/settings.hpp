#pragma once

#include "memory/timeline/periods.hpp"

namespace roost::memory::timeline {

/// What is not given stays as it is, and "default" undoes a choice. Each `keep_` is like 36h, 14d, 2y or "forever".
struct Settings {
  std::optional<std::string> time_zone;
  std::optional<std::string> model;  ///< A name, or "none".
  std::optional<std::string> keep_raw;
  std::optional<std::string> keep_hourly;
  std::optional<std::string> keep_daily;
  std::optional<std::string> keep_weekly;
  std::optional<std::string> keep_monthly;
  std::optional<std::string> keep_comms;
  std::optional<std::string> keep_history;

  /// Throws `invalid`, naming the field.
  void apply(const Settings& change);

  /// With every field. The methods below need that.
  Settings with_defaults() const;

  std::string zone() const { return time_zone.value(); }

  // Nothing means for ever.
  std::optional<Duration> retention(Level level) const;
  std::optional<Duration> history() const;
};
BOOST_DESCRIBE_STRUCT(Settings, (),
                      (time_zone, model, keep_raw, keep_hourly, keep_daily, keep_weekly, keep_monthly, keep_comms,
                       keep_history))

}  // namespace roost::memory::timeline
