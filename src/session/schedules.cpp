#include "session/schedules.hpp"

#include "base/log.hpp"
#include "session/cron.hpp"

namespace roost::session {
namespace {

using store::Transaction;

constexpr std::int64_t most_in_a_session = 100;

const std::string select_schedules =
    "SELECT id, session_id, text, cron, time_zone, next_at, created_at, owner_id FROM schedules WHERE ";

Schedule from_row(const store::Row& row) {
  Schedule one;
  Json text;
  row.read(one.id, one.session, text, one.cron, one.time_zone, one.next_at, one.created_at);
  one.text = from_json<std::string>(text);
  return one;
}

Time first_run(const ScheduleRequest& request, const std::string& zone) {
  if (std::ranges::count(std::array{request.cron.has_value(), request.at.has_value(), request.delay.has_value()},
                         true) != 1) {
    fail(ErrorKind::invalid, "say when, with one of cron, at and delay");
  }
  check_time_zone(zone);
  if (request.cron) return Cron::parse(*request.cron).next_after(now(), zone);
  if (request.delay) return now() + *request.delay;
  const auto moment = parse_moment(*request.at, zone);
  if (moment < now() - 1min) fail(ErrorKind::invalid, "{} is past; it is now {}", to_string(moment), to_string(now()));
  return moment;
}

}  // namespace

Task<Schedule> Schedules::add(UserId owner, ScheduleId id, ScheduleRequest request) {
  if (!request.session) fail(ErrorKind::invalid, "name the session that gets the message");
  co_await sessions_.check(owner, *request.session, request.text);
  Schedule schedule{id, *request.session, request.text, request.cron, request.time_zone.value_or("UTC")};
  schedule.next_at = first_run(request, schedule.time_zone);
  schedule.created_at = now();
  co_await database_.write([&](Transaction& sql) {
    const auto count = sql.query_one("SELECT COUNT(*) FROM schedules WHERE session_id = ?", schedule.session);
    if (count->get<std::int64_t>(0) >= most_in_a_session) {
      fail(ErrorKind::busy, "the session has {} schedules already; remove some", most_in_a_session);
    }
    sql.execute(
        "INSERT INTO schedules (id, owner_id, session_id, text, cron, time_zone, next_at, created_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        id, owner, schedule.session, to_json(schedule.text), schedule.cron, schedule.time_zone, schedule.next_at,
        schedule.created_at);
    sql.after_commit([this] { rounds_.nudge(); });
  });
  co_return schedule;
}

Task<> Schedules::remove(UserId owner, ScheduleId id) {
  const auto count = co_await database_.write(
      [&](Transaction& sql) { return sql.execute("DELETE FROM schedules WHERE owner_id = ? AND id = ?", owner, id); });
  if (count == 0) fail(ErrorKind::not_found, "there is no schedule {}; `roost schedule ls` lists them", id);
}

Task<std::vector<Schedule>> Schedules::list(UserId owner, std::optional<SessionId> session) const {
  const auto rows = co_await database_.read([&](Transaction& sql) {
    return sql.query(select_schedules + "owner_id = ? AND session_id = COALESCE(?, session_id)", owner, session);
  });
  std::vector<Schedule> schedules;
  std::ranges::transform(rows, std::back_inserter(schedules), from_row);
  co_return schedules;
}

Task<> Schedules::run() {
  return rounds_.run("schedules", [this]() -> Task<Time> {
    // Never for long, since the clock may be set, or the host suspended.
    const auto latest = now() + 20s;
    co_return std::min(latest, (co_await fire_due()).value_or(latest));
  });
}

/// Gives the time of the next run. One that fails is tried again in the next round, and delays no other.
Task<std::optional<Time>> Schedules::fire_due() {
  const auto time = now();
  for (const auto& row : co_await database_.read([&](Transaction& sql) {
         return sql.query(select_schedules + "next_at <= ? ORDER BY next_at, created_at", time);
       })) {
    try {
      co_await fire(row.get<UserId>(7), from_row(row));
    } catch (const Error& error) {
      log::warn("schedule {}: {}", row.get<ScheduleId>(0), error.what());
    }
  }
  co_return co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT MIN(next_at) FROM schedules WHERE next_at > ?", time)->get<std::optional<Time>>(0);
  });
}

/// The message's key names the run, so a crash between the two steps does not send it twice.
Task<> Schedules::fire(UserId owner, Schedule schedule) {
  const auto source = "schedule " + schedule.id.str();
  // Or runs would pile up behind a turn that waits for days.
  const auto is_queued = co_await database_.read([&](Transaction& sql) {
    return sql
        .query_one(
            "SELECT 1 FROM turns WHERE session_id = ? AND status IS NULL AND started = 0"
            " AND idempotency_key LIKE ?",
            schedule.session, source + " %")
        .has_value();
  });
  if (!is_queued) {
    co_await sessions_.post(owner, schedule.session, {schedule.text, {}, source},
                            source + " " + to_string(schedule.next_at));
  }
  crash_point("schedule.posted");
  co_await database_.write([&](Transaction& sql) {
    if (!schedule.cron) return sql.execute("DELETE FROM schedules WHERE id = ?", schedule.id);
    const auto next = Cron::parse(*schedule.cron).next_after(now(), schedule.time_zone);
    return sql.execute("UPDATE schedules SET next_at = ? WHERE id = ?", next, schedule.id);
  });
}

}  // namespace roost::session
