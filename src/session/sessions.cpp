#include "session/sessions.hpp"

#include "session/news.hpp"

namespace roost::session {
namespace {

using store::Transaction;

const std::string select_sessions = R"(
  SELECT id, machine_id, agent, title, last_seq, created_at, updated_at,
         (SELECT status FROM turns WHERE session_id = sessions.id AND number = last_turn), last_turn, grants,
         options, parent_id
  FROM sessions WHERE owner_id = ? AND removed = 0)";

[[noreturn]] void no_such_session(const SessionId& id) {
  fail(ErrorKind::not_found, "there is no session {}; `roost ls` lists them", id);
}

}  // namespace

Task<> Sessions::open() {
  const auto half_removed = co_await services_.database.read(
      [](Transaction& sql) { return sql.query("SELECT owner_id, id, machine_id FROM sessions WHERE removed = 1"); });
  for (const auto& row : half_removed) {
    co_await purge(row.get<UserId>(0), row.get<SessionId>(1), row.get<std::optional<MachineId>>(2));
  }
  const auto unfinished = co_await services_.database.read(
      [](Transaction& sql) { return sql.query("SELECT DISTINCT session_id FROM turns WHERE status IS NULL"); });
  for (const auto& row : unfinished) activate(row.get<SessionId>(0));
}

Task<> Sessions::close() {
  closed_ = true;
  for (const auto& [id, active] : std::exchange(active_, {})) co_await active->scope.close();
}

void Sessions::activate(const SessionId& id) {
  if (closed_) return;
  if (const auto found = active_.find(id); found != active_.end()) return found->second->runner.notice_message();
  const std::shared_ptr<Active> active(new Active{{services_, id}});
  active_.emplace(id, active);
  active->scope.spawn(run(id, active));
}

Task<> Sessions::run(SessionId id, std::shared_ptr<Active> active) {
  co_await active->runner.run();
  active_.erase(id);
}

Task<SessionInfo> Sessions::change(UserId owner, SessionId id, Options options) {
  const auto old = co_await get(owner, id);
  if (!options.model) options.model = old.model;
  if (!options.ask) options.ask = old.ask;
  if (!options.mode) options.mode = old.mode;
  const auto agent = services_.agents.find(old.agent);
  co_await agent->check_options(owner, options);
  co_await services_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE sessions SET options = ? WHERE id = ?", options, id);
    services_.log.append(sql, id, std::nullopt, {"session.changed", to_json(options)});
  });
  co_return co_await get(owner, id);
}

Task<> Sessions::check(UserId owner, SessionId id, std::string text) const {
  const auto session = co_await get(owner, id);
  if (trim(text).empty()) fail(ErrorKind::invalid, "the message has no text");
  services_.agents.find(session.agent)->check(text);
}

Task<Receipt> Sessions::post(UserId owner, SessionId id, NewMessage message, IdempotencyKey key) {
  const auto session = co_await get(owner, id);
  const auto repeat =
      co_await services_.database.read([&](Transaction& sql) { return find_receipt(sql, id, key, message); });
  if (repeat) co_return *repeat;

  if (message.files.size() > 20) fail(ErrorKind::invalid, "a message can have up to 20 files");
  if (message.files.empty() || !message.text.empty()) co_await check(owner, id, message.text);
  if (const auto machine = machine_of(owner, session)) {
    if (!services_.machines.hosts().is_fleet()) services_.machines.capacity().require_disk(*machine);
    machine->allow_wake();
  }

  co_return co_await services_.database.write([&](Transaction& sql) {
    if (const auto raced = find_receipt(sql, id, key, message)) return *raced;
    const auto receipt = enqueue(services_.log, sql, id, message, key);
    if (!receipt) no_such_session(id);
    sql.after_commit([this, id] { activate(id); });
    return *receipt;
  });
}

void Sessions::hear(Transaction& sql, const approval::Approval& approval) {
  if (const auto id = tell_approval(services_.log, sql, approval)) sql.after_commit([this, id] { activate(*id); });
}

Task<Cancellation> Sessions::cancel(UserId owner, SessionId id) {
  const auto session = co_await get(owner, id);
  const auto row = co_await services_.database.write([&](Transaction& sql) {
    return sql.query_one(
        "UPDATE turns SET cancelled = 1 WHERE session_id = ?"
        " AND number = (SELECT MIN(number) FROM turns WHERE session_id = ? AND status IS NULL) RETURNING number",
        id, id);
  });
  if (!row) co_return Cancellation{};

  const auto turn = row->get<TurnNumber>(0);
  if (const auto found = active_.find(id); found != active_.end()) found->second->runner.notice_cancel(turn);
  if (const auto machine = machine_of(owner, session)) machine->allow_wake();
  co_return Cancellation{turn};
}

Task<> Sessions::remove(UserId owner, SessionId id) {
  // Marked first, so that the next server finishes what a crash interrupts.
  const auto row = co_await services_.database.write([&](Transaction& sql) {
    return sql.query_one(
        "UPDATE sessions SET removed = 1, epoch = epoch + 1, idempotency_key = NULL WHERE id = ? AND owner_id = ?"
        " RETURNING machine_id",
        id, owner);
  });
  if (!row) no_such_session(id);
  co_await purge(owner, id, row->get<std::optional<MachineId>>(0));
}

Task<std::vector<std::pair<UserId, SessionId>>> Sessions::remove_quiet_since(Time time) {
  const auto rows = co_await services_.database.write([&](Transaction& sql) {
    return sql.query(
        "UPDATE sessions SET removed = 1, epoch = epoch + 1, idempotency_key = NULL, machine_id = NULL"
        " WHERE removed = 0 AND COALESCE((SELECT time FROM events WHERE session_id = sessions.id AND turn IS NOT NULL"
        " ORDER BY seq DESC LIMIT 1), created_at) < ? AND id NOT IN (SELECT session_id FROM turns WHERE status IS NULL)"
        " AND id NOT IN (SELECT session_id FROM schedules) AND id NOT IN (SELECT session_id FROM webhooks)"
        " RETURNING owner_id, id",
        time);
  });
  std::vector<std::pair<UserId, SessionId>> removed;
  for (const auto& row : rows) {
    const auto [owner, id] = removed.emplace_back(row.get<UserId>(0), row.get<SessionId>(1));
    co_await purge(owner, id, std::nullopt);
  }
  co_return removed;
}

Task<> Sessions::purge(UserId owner, SessionId id, std::optional<MachineId> machine) {
  services_.log.nudge(id);
  services_.log.note_milestone(owner);
  if (const auto active = active_.extract(id)) co_await active.mapped()->scope.close();
  for (const auto& child : co_await services_.database.read([&](Transaction& sql) {
         return sql.query("SELECT id FROM sessions WHERE parent_id = ? AND removed = 0", id);
       })) {
    co_await cancel(owner, child.get<SessionId>(0));
  }
  if (const auto found = machine ? services_.machines.find(owner, *machine) : nullptr) {
    co_await found->remove("its session was removed");
  }
  co_await services_.log.remove_blobs(id);
  co_await services_.database.write([&](Transaction& sql) {
    services_.approvals.withdraw(sql, owner, [&](const auto& approval) { return approval.session == id; });
    sql.execute("DELETE FROM sessions WHERE id = ?", id);
  });
}

Task<SessionInfo> Sessions::get(UserId owner, SessionId id) const {
  co_return (co_await workplace(std::move(owner), std::move(id))).info;
}

Task<Workplace> Sessions::workplace(UserId owner, SessionId id) const {
  const auto row = co_await services_.database.read(
      [&](Transaction& sql) { return sql.query_one(select_sessions + " AND id = ?", owner, id); });
  if (!row) no_such_session(id);
  const auto info = describe(owner, *row);
  co_return Workplace{info, row->get<Grants>(9), machine_of(owner, info)};
}

Task<std::vector<SessionInfo>> Sessions::list(UserId owner, std::pair<Time, std::string> before,
                                              std::int64_t limit) const {
  const auto rows = co_await services_.database.read([&](Transaction& sql) {
    return sql.query(select_sessions + " AND (created_at, id) < (?, ?) ORDER BY created_at DESC, id DESC LIMIT ?",
                     owner, before.first, before.second, limit);
  });
  co_return describe(owner, rows);
}

Task<std::vector<SessionInfo>> Sessions::recent(UserId owner, std::int64_t limit) const {
  const auto rows = co_await services_.database.read([&](Transaction& sql) {
    return sql.query(
        select_sessions +
            " ORDER BY id IN (SELECT session_id FROM turns WHERE status IS NULL) DESC, updated_at DESC LIMIT ?",
        owner, limit);
  });
  co_return describe(owner, rows);
}

std::vector<SessionInfo> Sessions::describe(const UserId& owner, const std::vector<store::Row>& rows) const {
  std::vector<SessionInfo> sessions;
  sessions.reserve(rows.size());
  for (const auto& row : rows) sessions.push_back(describe(owner, row));
  return sessions;
}

SessionInfo Sessions::describe(const UserId& owner, const store::Row& row) const {
  SessionInfo info;
  TurnNumber turns = 0;
  Grants grants;
  row.read(info.id, info.machine, info.agent, info.title, info.last_seq, info.created_at, info.updated_at,
           info.last_status, turns, grants, static_cast<Options&>(info), info.parent);
  info.ask = info.ask.value_or(false);
  if (grants.repository) {
    info.repo = grants.repository->url;
    info.branch = grants.repository->branch;
  }
  if (grants.project) info.project = grants.project->name;
  if (turns > 0 && !info.last_status) info.state = Activity::working;
  if (info.machine) {
    const auto machine = machine_of(owner, info);
    info.machine_state = machine ? machine->record().state : machine::State::removed;
  }
  return info;
}

std::shared_ptr<machine::Machine> Sessions::machine_of(const UserId& owner, const SessionInfo& session) const {
  return session.machine ? services_.machines.find(owner, *session.machine) : nullptr;
}

}  // namespace roost::session
