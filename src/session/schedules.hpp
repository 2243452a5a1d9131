#pragma once

#include "base/rounds.hpp"
#include "session/sessions.hpp"

namespace roost::session {

/// It has one of `cron`, `at` and `delay`.
struct ScheduleRequest {
  std::optional<SessionId> session;
  std::string text;
  std::optional<std::string> cron;
  std::optional<std::string> time_zone;
  std::optional<std::string> at;
  std::optional<Duration> delay;
};
BOOST_DESCRIBE_STRUCT(ScheduleRequest, (), (session, text, cron, time_zone, at, delay))

struct Schedule {
  ScheduleId id;
  SessionId session;
  std::string text;
  std::optional<std::string> cron;
  std::string time_zone;
  Time next_at;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Schedule, (), (id, session, text, cron, time_zone, next_at, created_at))

/// Messages that are sent at a time. However many runs were missed, one is made up.
class Schedules {
 public:
  Schedules(store::Database& database, Sessions& sessions) : database_(database), sessions_(sessions) {}

  /// With an id that it has, it changes nothing.
  Task<Schedule> add(UserId owner, ScheduleId id, ScheduleRequest request);
  Task<> remove(UserId owner, ScheduleId id);
  Task<std::vector<Schedule>> list(UserId owner, std::optional<SessionId> session) const;

  /// Until it is cancelled.
  Task<> run();

 private:
  Task<std::optional<Time>> fire_due();
  Task<> fire(UserId owner, Schedule schedule);

  store::Database& database_;
  Sessions& sessions_;
  Rounds rounds_;
};

}  // namespace roost::session
