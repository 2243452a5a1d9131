#include "session/sessions.hpp"

#include "base/digest.hpp"

namespace roost::session {
namespace {

using store::Transaction;

const std::string select_sessions = R"(
  SELECT id, machine_id, agent, title, last_seq, created_at, updated_at,
         (SELECT status FROM turns WHERE session_id = sessions.id AND number = last_turn), last_turn, grants
  FROM sessions WHERE owner_id = ? AND removed = 0)";

[[noreturn]] void no_such_session(const SessionId& id) {
  fail(ErrorKind::not_found, "there is no session {}; `roost ls` lists them", id);
}

void require_same_request(const store::Row& earlier, const std::string& hash) {
  if (earlier.get<std::string>(0) == hash) return;
  fail(ErrorKind::conflict, "that Idempotency-Key was already used for another request; use a new key");
}

std::optional<NewSession> find_repeat(Transaction& sql, const UserId& owner, const IdempotencyKey& key,
                                      const std::string& hash) {
  const auto row = sql.query_one(
      "SELECT request_hash, id, machine_id FROM sessions WHERE owner_id = ? AND idempotency_key = ?", owner, key);
  if (!row) return std::nullopt;
  require_same_request(*row, hash);
  return NewSession{row->get<SessionId>(1), row->get<std::optional<MachineId>>(2)};
}

std::optional<Receipt> find_repeat(Transaction& sql, const SessionId& id, const IdempotencyKey& key,
                                   const std::string& hash) {
  const auto row = sql.query_one(
      "SELECT request_hash, seq, number FROM turns WHERE session_id = ? AND idempotency_key = ?", id, key);
  if (!row) return std::nullopt;
  require_same_request(*row, hash);
  return Receipt{row->get<Seq>(1), row->get<TurnNumber>(2)};
}

/// Without the fields that were not given, so that a field which a release adds does not change it.
std::string hash_of(const SessionRequest& request) {
  auto fields = to_json(request).as_object();
  for (const char* name : {"repo", "repo_secret", "egress"}) {
    if (fields[name].is_null()) fields.erase(name);
  }
  return sha256(json_text(fields));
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

Task<NewSession> Sessions::create(identity::Caller caller, SessionRequest request, IdempotencyKey key) {
  const auto& owner = caller.user;
  if (!services_.agents.contains(request.agent)) {
    std::vector<std::string> names;
    for (const auto& [name, agent] : services_.agents) names.push_back(name);
    fail(ErrorKind::invalid, "{}; the agents are: {}",
         request.agent.empty() ? "no agent was named"
                               : fmt::format("there is no agent '{}'", printable(request.agent, 40)),
         join(names, ", "));
  }
  const auto hash = hash_of(request);
  // First, so that a repeat gets its reply even when a new request would be refused.
  const auto repeat =
      co_await services_.database.read([&](Transaction& sql) { return find_repeat(sql, owner, key, hash); });
  if (repeat) co_return *repeat;

  const auto id = SessionId::generate();
  const auto grants = grants_for(caller, id, request);
  const auto machine = co_await services_.machines.prepare(owner, request.machine);
  co_return co_await services_.database.write([&](Transaction& sql) {
    if (const auto raced = find_repeat(sql, owner, key, hash)) return *raced;
    const NewSession session{id, machine.id};
    services_.insert_machine(sql, machine, grants);
    sql.execute(
        "INSERT INTO sessions (id, owner_id, agent, machine_id, machine_spec, grants, idempotency_key, request_hash,"
        " created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        session.id, owner, request.agent, machine.id, request.machine, grants, key, hash, machine.created_at,
        machine.created_at);
    return session;
  });
}

Grants Sessions::grants_for(const identity::Caller& caller, const SessionId& id, const SessionRequest& request) const {
  Grants grants{.level = request.egress};
  if (request.egress) gateway::parse_level(*request.egress);
  if (request.repo_secret && !request.repo) fail(ErrorKind::invalid, "repo_secret needs repo");
  if (!request.repo) return grants;

  auto& repository = grants.repository.emplace(gateway::Repository::parse(*request.repo));
  repository.secret = request.repo_secret;
  repository.branch = "roost/" + id.str();
  repository.reaches_private = caller.role == identity::Role::administrator;
  const auto bound = services_.gateway.credentials().bound_to(caller.user, repository.destination());
  if (repository.secret &&
      std::ranges::none_of(bound, [&](const auto& one) { return one->info.name == repository.secret; })) {
    fail(ErrorKind::invalid, "no secret '{}' is bound to {}; `roost secret ls` lists them",
         printable(*repository.secret, 70), to_string(repository.destination()));
  }
  return grants;
}

Task<Receipt> Sessions::post(UserId owner, SessionId id, std::string text, IdempotencyKey key) {
  const auto session = co_await get(owner, id);
  const auto hash = sha256(text);
  const auto repeat =
      co_await services_.database.read([&](Transaction& sql) { return find_repeat(sql, id, key, hash); });
  if (repeat) co_return *repeat;

  if (trim(text).empty()) fail(ErrorKind::invalid, "the message has no text");
  if (const auto agent = services_.agents.find(session.agent); agent != services_.agents.end())
    agent->second->check(text);
  if (const auto machine = machine_of(owner, session)) {
    services_.machines.capacity().require_disk(*machine);
    machine->allow_wake();
  }

  co_return co_await services_.database.write([&](Transaction& sql) {
    if (const auto raced = find_repeat(sql, id, key, hash)) return *raced;
    const auto row = sql.query_one(
        "UPDATE sessions SET last_turn = last_turn + 1, title = CASE WHEN last_turn = 0 THEN ? ELSE title END"
        " WHERE id = ? AND removed = 0 RETURNING last_turn",
        printable(trim(text), 80), id);
    if (!row) no_such_session(id);
    Receipt receipt{.turn = row->get<TurnNumber>(0)};
    receipt.seq =
        services_.log.append(sql, id, receipt.turn, {"message", JsonObject{{"role", "user"}, {"text", text}}});
    sql.execute(
        "INSERT INTO turns (session_id, number, owner_id, seq, idempotency_key, request_hash) VALUES (?, ?, ?, ?, ?, "
        "?)",
        id, receipt.turn, owner, receipt.seq, key, hash);
    sql.after_commit([this, id] { activate(id); });
    return receipt;
  });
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
  services_.log.nudge(id);
  co_await purge(owner, id, row->get<std::optional<MachineId>>(0));
}

Task<> Sessions::purge(UserId owner, SessionId id, std::optional<MachineId> machine) {
  if (const auto active = active_.extract(id)) co_await active.mapped()->scope.close();
  if (const auto found = machine ? services_.machines.find(owner, *machine) : nullptr) {
    co_await found->remove("its session was removed");
  }
  co_await services_.log.remove_blobs(id);
  co_await services_.database.write([&](Transaction& sql) { sql.execute("DELETE FROM sessions WHERE id = ?", id); });
}

Task<SessionInfo> Sessions::get(UserId owner, SessionId id) const {
  const auto row = co_await services_.database.read(
      [&](Transaction& sql) { return sql.query_one(select_sessions + " AND id = ?", owner, id); });
  if (!row) no_such_session(id);
  co_return describe(owner, *row);
}

Task<std::vector<SessionInfo>> Sessions::list(UserId owner, std::pair<Time, std::string> before,
                                              std::int64_t limit) const {
  const auto rows = co_await services_.database.read([&](Transaction& sql) {
    return sql.query(select_sessions + " AND (created_at, id) < (?, ?) ORDER BY created_at DESC, id DESC LIMIT ?",
                     owner, before.first, before.second, limit);
  });
  std::vector<SessionInfo> sessions;
  sessions.reserve(rows.size());
  for (const auto& row : rows) sessions.push_back(describe(owner, row));
  co_return sessions;
}

SessionInfo Sessions::describe(const UserId& owner, const store::Row& row) const {
  SessionInfo info;
  TurnNumber turns = 0;
  Grants grants;
  row.read(info.id, info.machine, info.agent, info.title, info.last_seq, info.created_at, info.updated_at,
           info.last_status, turns, grants);
  if (grants.repository) {
    info.repo = grants.repository->url;
    info.branch = grants.repository->branch;
  }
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
