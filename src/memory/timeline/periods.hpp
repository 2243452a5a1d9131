#pragma once

// The timeline's calendar. A note's path says what the user's clock showed, and all else follows from that, so a later
// change of time zone moves nothing.

#include <optional>
#include <vector>

#include "base/json.hpp"

namespace roost::memory::timeline {

using LocalTime = std::chrono::local_seconds;

/// Throws `invalid` unless the time zone database has it.
void check_zone(const std::string& zone);
std::string host_zone();
LocalTime local_time(Time time, const std::string& zone);

/// "2026-03-29T03:15:00+02:00"
std::string local_text(Time time, const std::string& zone);

/// "2026-03-29/031500", with which the path of a turn or a message begins below its folder.
std::string stamp_of(LocalTime time);

BOOST_DEFINE_ENUM_CLASS(Level, comms, raw, hourly, daily, weekly, monthly)

/// What a note is about. For `comms` and `raw`, that is a moment.
struct Period {
  Level level = Level::raw;
  LocalTime start;

  /// Weeks are ISO 8601's. An hour that the clocks show twice is one period.
  static Period around(LocalTime time, Level level);

  /// Nothing for a path that Roost would not have chosen.
  static std::optional<Period> of(std::string_view path);

  LocalTime end() const;

  /// "2026-03-29 03:15", "2026-03-29T03", "2026-03-29", "2026-W13" or "2026-03".
  std::string name() const;

  /// Of a summary.
  std::string path() const;

  /// The summaries that are made from it. Weeks straddle months, so both are made from days.
  std::vector<Period> parents() const;
};

}  // namespace roost::memory::timeline
