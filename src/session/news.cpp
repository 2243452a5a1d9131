#include "session/news.hpp"

#include "session/inbox.hpp"

namespace roost::session {
namespace {

using store::Transaction;

/// As part of the turn in progress, if there is one.
void tell(EventLog& log, Transaction& sql, const std::optional<SessionId>& session, const NewEvent& event) {
  const auto row = sql.query_one(
      "SELECT (SELECT MIN(number) FROM turns WHERE session_id = sessions.id"
      "  AND status IS NULL AND started = 1) FROM sessions WHERE id = ?",
      session);
  if (row) log.append(sql, *session, row->get<std::optional<TurnNumber>>(0), event);
}

void tell(EventLog& log, Transaction& sql, const MachineId& machine, const NewEvent& event) {
  tell(log, sql, session_of(sql, machine), event);
}

std::string late_answer(const approval::Approval& approval) {
  const bool is_yes = approval.status == approval::Status::approved;
  return fmt::format("The user has now answered \"{}\" with {}", approval.text,
                     !is_yes                                   ? "no."
                     : approval.scope == approval::Reach::once ? "yes, for one time. Try again."
                                                               : "yes. Try again.");
}

}  // namespace

void tell_state(EventLog& log, Transaction& sql, const machine::Record& machine) {
  JsonObject fields{
      {"state", to_string(machine.state)}, {"reason", to_json(machine.reason)}, {"machine", machine.id.str()}};
  if (!machine.worker.empty()) fields["worker"] = machine.worker;
  if (machine.state == machine::State::running) fields["wake"] = to_json(machine.wake);
  tell(log, sql, machine.id, {"machine.state", fields});
}

void tell_first_byte(EventLog& log, Transaction& sql, const machine::Record& machine) {
  const JsonObject fields{{"machine", machine.id.str()}, {"wake", to_json(machine.wake)}};
  tell(log, sql, machine.id, {"machine.answered", fields});
}

void tell_recovery(EventLog& log, Transaction& sql, const machine::Record& machine, Time as_of, bool is_whole) {
  const auto text = fmt::format(
      "the machine's worker {} was lost, so it goes on with its files as they were at {}{}", machine.worker,
      to_string(as_of), is_whole ? ", which is all of them" : "; what was written since is lost, but for memory");
  const JsonObject fields{{"machine", machine.id.str()},
                          {"worker", machine.worker},
                          {"as_of", to_json(as_of)},
                          {"is_whole", is_whole},
                          {"text", text}};
  tell(log, sql, machine.id, {"machine.recovered", fields});
  if (!machine.copy) sql.execute("UPDATE sessions SET cloned_on = NULL WHERE machine_id = ?", machine.id);
}

void tell_limit(EventLog& log, Transaction& sql, const machine::Record& machine, wire::Limit limit) {
  const JsonObject fields{{"limit", to_string(limit)}, {"text", machine.spec.explain(limit)}};
  tell(log, sql, machine.id, {"machine.limit", fields});
}

std::optional<SessionId> tell_approval(EventLog& log, Transaction& sql, const approval::Approval& approval) {
  const auto& session = approval.session;
  JsonObject fields{{"approval", approval.id.str()},
                    {"kind", approval.kind},
                    {"subject", to_json(approval.subject)},
                    {"text", to_json(approval.text)}};
  if (approval.status == approval::Status::open) {
    fields.insert({{"scopes", to_json(approval.scopes)}, {"details", approval.details}});
    tell(log, sql, session, {"approval.requested", fields});
    return std::nullopt;
  }
  fields.insert({{"status", to_string(approval.status)},
                 {"scope", to_json(approval.scope)},
                 {"late", approval.late},
                 {"answer", to_json(approval.answer)}});
  tell(log, sql, session, {"approval.resolved", fields});
  if (!approval.late) return std::nullopt;

  // The program that asked was refused, so only this tells the agent that things have changed.
  if (sql.query_one("SELECT 1 FROM sessions WHERE id = ? AND agent <> 'shell'", session)) {
    return enqueue(log, sql, *session, {.text = late_answer(approval), .is_from_roost = true}, {}) ? session
                                                                                                   : std::nullopt;
  }
  tell(log, sql, session, {"message", JsonObject{{"role", "system"}, {"text", to_json(late_answer(approval))}}});
  return std::nullopt;
}

std::optional<SessionId> tell_charge(EventLog& log, Transaction& sql, const usage::Payer& payer,
                                     const usage::Charge& charge) {
  auto session = payer.machine ? session_of(sql, *payer.machine) : payer.session;
  tell(log, sql, session, {"usage", to_json(charge)});
  return session;
}

std::optional<SessionId> session_of(Transaction& sql, const MachineId& machine) {
  const auto row = sql.query_one("SELECT id FROM sessions WHERE machine_id = ?", machine);
  return row ? std::optional(row->get<SessionId>(0)) : std::nullopt;
}

gateway::SessionHooks gateway_hooks(EventLog& log) {
  return {session_of, [&log](Transaction& sql, const MachineId& machine, const std::string& type, const Json& fields) {
            tell(log, sql, machine, {type, fields});
          }};
}

memory::SessionHooks memory_hooks(EventLog& log) {
  const auto author_of = [](Transaction& sql, const MachineId& machine) {
    const auto row = sql.query_one("SELECT agent, id FROM sessions WHERE machine_id = ?", machine);
    return row ? memory::Author{row->get<std::string>(0), row->get<SessionId>(1)} : memory::Author();
  };
  return {author_of, gateway_hooks(log).tell};
}

}  // namespace roost::session
