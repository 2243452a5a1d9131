#pragma once

// Times as people give them. A zone is a name of the IANA database, like Europe/Paris. Bad input throws `invalid`.

#include <bitset>
#include <chrono>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace roost::session {

class Cron {
 public:
  /// Five fields as Vixie cron has them, or @daily and the like. Refuses one that would never fire.
  static Cron parse(std::string_view text);

  /// The first run later than `time`. A local time that a shift of the clocks skips runs at the shift, and one that it
  /// repeats runs the first time. What runs in every hour just goes on through both.
  Time next_after(Time time, const std::string& zone) const;

 private:
  using Values = std::bitset<64>;
  using LocalTime = std::chrono::local_time<Duration>;

  Cron() = default;

  bool ever_fires() const;
  bool fires_on(std::chrono::local_days day) const;
  LocalTime first_from(LocalTime start) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;
  bool is_either_day_enough_ = false;
};

void check_time_zone(const std::string& zone);

/// RFC 3339 with any offset, or a time in `zone` like "2027-01-05 09:00", with or without seconds.
Time parse_moment(std::string_view text, const std::string& zone);

}  // namespace roost::session
