#include "session/runner.hpp"

#include "base/log.hpp"
#include "memory/clones.hpp"
#include "project/checkout.hpp"
#include "project/projects.hpp"
#include "session/recollection.hpp"

namespace roost::session {
namespace {

using store::Transaction;

/// What each turn may print however full the session is, so that it stays usable.
constexpr Bytes turn_allowance{64 << 10};

/// What an event costs beside its bytes, so that a stream of tiny ones is bounded too.
constexpr Bytes event_overhead{100};

/// No agent has a string as its state.
constexpr const char* disowned = "disowned";

NewEvent notice(const std::string& text) {
  return {"notice", JsonObject{{"text", text}}};
}

}  // namespace

void Services::insert_machine(Transaction& sql, machine::Record machine, const Grants& grants) const {
  // A fork has all that already. Any other starts from its project's checkpoint, and not from its image's.
  if (grants.project && !machine.outfit.project) {
    grants.project->add_to(machine.outfit);
    machine.source.reset();
  }
  machines.insert(sql, machine);
  auto& policies = gateway.policies();
  if (grants.project) grants.project->add_rules(policies, sql, machine);
  if (grants.repository) policies.grant_repository(sql, machine.owner, machine.id, *grants.repository);
  if (grants.level) policies.store_level(sql, machine.owner, machine.id, gateway::parse_level(*grants.level));
}

void disown_open_turns(Transaction& sql) {
  sql.execute("UPDATE turns SET agent_state = ? WHERE status IS NULL", json_text(disowned));
}

Task<> Runner::run() {
  while (std::exchange(has_news_, false)) {
    bool failed = false;
    try {
      while (auto next = co_await services_.database.write([&](Transaction& sql) { return claim_next(sql); })) {
        turn_ = std::move(*next);
        co_await run_turn();
      }
    } catch (const Error& error) {
      log::warn("session {}: {}", session_, error.what());
      failed = !superseded_;
    }
    // The log could not be written. Going on from what is stored is the same as after a crash.
    if (failed) {
      has_news_ = true;
      co_await sleep_for(2s);
    }
  }
}

std::optional<Runner::Current> Runner::claim_next(Transaction& sql) const {
  const auto turn = sql.query_one(
      "SELECT number, started, cancelled, agent_state, output_bytes, output_cut, fields"
      " FROM turns JOIN events USING (session_id, seq) WHERE session_id = ? AND status IS NULL ORDER BY number LIMIT 1",
      session_);
  if (!turn) return std::nullopt;
  const auto session = sql.query_one(
      "UPDATE sessions SET epoch = epoch + 1 WHERE id = ? AND removed = 0"
      " RETURNING id, owner_id, agent, parent_id, machine_spec, grants, machine_id, cloned_on, epoch, output_bytes",
      session_);
  if (!session) return std::nullopt;

  Current next;
  auto& facts = next.session;
  turn->read(next.number, next.started, next.cancelled, next.state, next.output, next.output_cut, next.message);
  session->read(facts.id, facts.owner, facts.agent, facts.parent, facts.machine_spec, facts.grants, next.machine,
                next.cloned_on, next.epoch, next.session_output);
  if (!next.started) {
    services_.log.append(sql, session_, next.number, {"turn.started"});
    sql.execute("UPDATE turns SET started = 1 WHERE session_id = ? AND number = ?", session_, next.number);
  }
  return next;
}

Task<> Runner::run_turn() {
  Outcome outcome;
  const auto work = [&]() -> Task<> { outcome = co_await run_agent(); };
  co_await note_waiting();
  if (const auto current = machine()) services_.memory.clones.begin_catch_up(current);
  co_await race(work(), race(explain_slow_cancel(), race(mind_waiting(), mind_budget())));
  if (const auto current = machine()) current->set_waiting(false);
  if (const auto current = machine()) co_await services_.memory.clones.save(current);
  crash_point("turn.finishing");
  co_await services_.ledger.flush();
  co_await write({}, [&](Transaction& sql) {
    services_.approvals.withdraw(sql, turn_.session.owner,
                                 [&](const auto& one) { return one.blocks && one.session == session_; });
    services_.log.append(sql, session_, turn_.number, {"turn.finished", to_json(outcome)});
    record_turn(services_.memory.timeline, sql, *this, outcome);
    sql.execute("UPDATE turns SET status = ?, agent_state = 'null' WHERE session_id = ? AND number = ?", outcome.status,
                session_, turn_.number);
  });
}

/// While the agent waits for a person, its machine may pause, and the answer wakes it.
Task<> Runner::note_waiting() {
  const bool is_blocked = co_await services_.database.read(
      [&](Transaction& sql) { return approval::Approvals::is_blocked(sql, session_); });
  if (const auto current = machine()) current->set_waiting(is_blocked);
}

Task<> Runner::mind_waiting() {
  while (true) {
    const auto version = services_.approvals.version();
    co_await note_waiting();
    co_await services_.approvals.until_changed(version);
  }
}

Task<> Runner::mind_budget() {
  while (true) {
    std::vector<NewEvent> events;
    for (const auto& alarm : services_.budgets.take_news(turn_.session.owner, session_))
      events.push_back({alarm.approval ? "budget.held" : "budget.warning", to_json(alarm)});
    try {
      co_await (events.empty() ? services_.budgets.until_changed() : write(std::move(events), {}));
    } catch (const Error& error) {
      log::warn("session {}: {}", session_, error.what());
    }
  }
}

/// A paused machine's processes can be ended only by waking it, for which the host may have no room.
Task<> Runner::explain_slow_cancel() {
  co_await until_cancelled();
  co_await sleep_for(2s);
  if (const auto paused = machine(); paused && !paused->may_write()) {
    const auto text =
        fmt::format("the turn ends once there is room to wake its machine; `roost machine stop {}` ends it now",
                    paused->record().id);
    try {
      co_await write({notice(text)}, {});
    } catch (const Error& error) {
      log::warn("session {}: {}", session_, error.what());
    }
  }
  co_await forever();
}

Task<Outcome> Runner::run_agent() {
  if (is_cancelled() && turn_.state.is_null()) co_return Outcome{TurnStatus::cancelled};
  try {
    if (turn_.state == disowned) fail(ErrorKind::gone, "this turn was open in the backup that was restored");
    const auto agent = services_.agents.find(turn_.session.agent);
    co_return co_await agent->run(*this);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::gone) co_return Outcome{.status = TurnStatus::failed, .error = error.what()};
    co_return Outcome{.status = TurnStatus::interrupted,
                      .error = fmt::format("{}. What it was doing is not run again.", error.what())};
  }
}

Task<> Runner::write(std::vector<NewEvent> events, store::Work also) {
  co_await services_.database.write([&](Transaction& sql) {
    if (!sql.query_one("SELECT 1 FROM sessions WHERE id = ? AND epoch = ?", session_, turn_.epoch)) {
      superseded_ = true;
      fail(ErrorKind::conflict, "the session was removed, or another server has taken it over");
    }
    for (const auto& event : events) services_.log.append(sql, session_, turn_.number, event);
    if (also) also(sql);
  });
}

Task<> Runner::commit(std::vector<Entry> entries, Json state, store::Work also) {
  const auto turn = co_await committing_.lock();
  for (bool told = false;; told = true) {
    try {
      co_return co_await try_commit(entries, state, also);
    } catch (const Error& error) {
      if (superseded_) throw;
      if (!told) log::warn("session {} waits until its log can be written: {}", session_, error.what());
    }
    co_await sleep_for(500ms);
  }
}

Task<> Runner::try_commit(const std::vector<Entry>& entries, const Json& state, const store::Work& also) {
  const auto quota = services_.output_quota;
  const auto room = std::max(quota - turn_.session_output, turn_allowance - turn_.output);
  Bytes used;
  bool cut = turn_.output_cut;

  std::vector<NewEvent> events;
  for (const auto& entry : entries) {
    if (cut) break;
    if (const auto* output = std::get_if<OutputBytes>(&entry)) {
      auto bytes = std::string_view(output->bytes).substr(0, std::max<std::int64_t>(0, (room - used).count));
      cut = bytes.size() < output->bytes.size();
      if (cut) bytes.remove_suffix(incomplete_utf8_tail(bytes));
      if (!bytes.empty()) {
        // Named by where it falls, so that a blob which a crash left uncommitted is written over.
        const auto name = fmt::format("{}-{}", turn_.number, (turn_.output + used).count);
        events.push_back(co_await services_.log.make_output(session_, name, output->is_error, bytes));
        used += Bytes{std::ssize(bytes)} + event_overhead;
      }
    } else {
      const auto size = Bytes{std::ssize(json_text(std::get<NewEvent>(entry).fields))} + event_overhead;
      cut = used + size > room;
      if (!cut) events.push_back(std::get<NewEvent>(entry));
      if (!cut) used += size;
    }
    if (cut) {
      const auto text = fmt::format(
          "the session has reached its quota of {} of output (output_quota), so the rest of this turn's is not kept",
          to_string(quota));
      events.push_back({"output.cut", JsonObject{{"quota", quota.count}, {"text", text}}});
    }
  }

  co_await write(std::move(events), [&](Transaction& sql) {
    sql.execute(
        "UPDATE turns SET agent_state = ?, output_bytes = ?, output_cut = ? WHERE session_id = ? AND number = ?",
        json_text(state), turn_.output + used, cut, session_, turn_.number);
    sql.execute("UPDATE sessions SET output_bytes = output_bytes + ? WHERE id = ?", used, session_);
    if (also) also(sql);
    // Here, since the caller may be cancelled before it hears that the commit was made.
    sql.after_commit([&] {
      turn_.state = state;
      turn_.output += used;
      turn_.session_output += used;
      turn_.output_cut = cut;
    });
  });
}

Task<Options> Runner::options() const {
  co_return co_await services_.database.read([&](Transaction& sql) {
    const auto row = sql.query_one("SELECT options FROM sessions WHERE id = ?", session_);
    return row ? row->get<Options>(0) : Options();
  });
}

Task<> Runner::until_user_writes() {
  const auto watch = services_.log.watch(session_);
  const auto is_users = [](const store::Row& row) {
    const auto message = row.get<Message>(0);
    return message.role == "user" && !message.source;
  };
  while (true) {
    const auto version = watch->version;
    const auto later = co_await services_.database.read([&](Transaction& sql) {
      return sql.query(
          "SELECT fields FROM turns JOIN events USING (session_id, seq) WHERE session_id = ? AND number > ?"
          " AND seq > (SELECT MAX(seq) FROM events WHERE session_id = ? AND type = 'tool.started')",
          session_, turn_.number, session_);
    });
    if (std::ranges::any_of(later, is_users)) co_return;
    co_await watch->until_past(version);
  }
}

void Runner::notice_cancel(TurnNumber turn) {
  cancelled_turn_ = turn;
  cancelled_.notify();
}

Task<> Runner::until_cancelled() {
  while (!is_cancelled()) co_await cancelled_.wait();
}

std::shared_ptr<machine::Machine> Runner::machine() const {
  return turn_.machine ? services_.machines.find(turn_.session.owner, *turn_.machine) : nullptr;
}

Task<std::optional<machine::Access>> Runner::wake_machine() {
  std::optional<machine::Access> access;
  const auto make_ready = [&]() -> Task<> {
    co_await tell_of_setup();
    co_await wake_when_there_is_room(access);
    co_await prepare_workspace();
    co_await deliver_files();
  };
  co_await race(make_ready(), until_cancelled());
  co_return is_cancelled() ? std::nullopt : std::move(access);
}

Task<> Runner::wake_when_there_is_room(std::optional<machine::Access>& access) {
  for (bool told = false;; told = true) {
    std::string obstacle;
    try {
      if (!machine()) co_await replace_machine();
      const auto current = machine();
      if (!current) continue;
      // The first try does not wait, so that the session hears of a delay as it begins.
      access = co_await current->use(told ? machine::Patience::some : machine::Patience::none);
      co_return;
    } catch (const Error& error) {
      if (!machine::is_lack_of_room(error)) throw;
      obstacle = error.what();
    }
    if (!told) co_await commit({notice("waiting, because " + obstacle)}, turn_.state, {});
    co_await sleep_for(250ms);
  }
}

Task<> Runner::tell_of_setup() {
  const auto& project = turn_.session.grants.project;
  const auto current = machine();
  if (!project || (current && current->record().generation > 0) || services_.projects.is_prepared(project->id))
    co_return;
  const auto text =
      fmt::format("waiting for the setup of the project {0}; `roost project log {0}` follows it", project->name);
  co_await write({notice(text)}, {});
}

Task<> Runner::prepare_workspace() {
  const auto& repository = turn_.session.grants.repository;
  const auto& project = turn_.session.grants.project;
  if ((!repository && !project) || turn_.cloned_on == turn_.machine) co_return;
  const auto current = machine();
  if (!current) fail(ErrorKind::gone, "the machine was removed");
  const auto tell = [this](const std::string& text) { return write({notice(text)}, {}); };
  if (repository) {
    co_await tell(
        fmt::format("{} {} to the branch {}", project ? "fetching" : "cloning", repository->url, repository->branch));
    if (const auto warning = co_await project::check_out(current, *repository)) co_await tell(*warning);
  }
  co_await services_.projects.catch_up(current, repository ? repository->base : std::nullopt, tell);
  co_await write({}, [&](Transaction& sql) {
    sql.execute("UPDATE sessions SET cloned_on = ? WHERE id = ?", turn_.machine, session_);
  });
  turn_.cloned_on = turn_.machine;
}

Task<> Runner::deliver_files() {
  const auto current = machine();
  if (!current) fail(ErrorKind::gone, "the machine was removed");
  for (const auto& failure : co_await services_.attachments.deliver(session_, current))
    co_await write({notice(failure)}, {});
}

Task<> Runner::replace_machine() {
  using enum machine::Machines::Spare;
  const auto& session = turn_.session;
  const auto record = co_await services_.machines.prepare(session.owner, session.machine_spec,
                                                          session.grants.project ? unwanted : wanted);
  std::vector<NewEvent> events;
  if (turn_.machine)
    events = {notice(fmt::format("the session's machine is gone, so it has a new{} one: {}",
                                 turn_.session.grants.project ? "" : ", empty", record.id))};
  co_await write(std::move(events), [&](Transaction& sql) {
    services_.insert_machine(sql, record, turn_.session.grants);
    sql.execute("UPDATE sessions SET machine_id = ? WHERE id = ?", record.id, session_);
    sql.after_commit([&] { turn_.machine = record.id; });
  });
}

}  // namespace roost::session
