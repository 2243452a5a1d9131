#include "session/news.hpp"

namespace roost::session {
namespace {

using store::Transaction;

void tell(EventLog& log, Transaction& sql, const MachineId& machine, const NewEvent& event) {
  for (const auto& row : sql.query("SELECT id, (SELECT MIN(number) FROM turns WHERE session_id = sessions.id"
                                   "  AND status IS NULL AND started = 1) FROM sessions WHERE machine_id = ?",
                                   machine)) {
    log.append(sql, row.get<SessionId>(0), row.get<std::optional<TurnNumber>>(1), event);
  }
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
  const JsonObject fields{
      {"state", to_string(machine.state)}, {"reason", to_json(machine.reason)}, {"machine", machine.id.str()}};
  tell(log, sql, machine.id, {"machine.state", fields});
}

void tell_limit(EventLog& log, Transaction& sql, const machine::Record& machine, wire::Limit limit) {
  const JsonObject fields{{"limit", to_string(limit)}, {"text", machine.spec.explain(limit)}};
  tell(log, sql, machine.id, {"machine.limit", fields});
}

void tell_approval(EventLog& log, Transaction& sql, const approval::Approval& approval) {
  if (!approval.machine) return;
  JsonObject fields{{"approval", approval.id.str()},
                    {"kind", approval.kind},
                    {"subject", to_json(approval.subject)},
                    {"text", to_json(approval.text)}};
  if (approval.status == approval::Status::open) {
    fields["scopes"] = to_json(approval.scopes);
    return tell(log, sql, *approval.machine, {"approval.requested", fields});
  }
  fields.insert({{"status", to_string(approval.status)}, {"scope", to_json(approval.scope)}, {"late", approval.late}});
  tell(log, sql, *approval.machine, {"approval.resolved", fields});
  // The program that asked was refused, so only this tells the agent that things have changed.
  if (approval.late)
    tell(log, sql, *approval.machine,
         {"message", JsonObject{{"role", "system"}, {"text", to_json(late_answer(approval))}}});
}

gateway::SessionHooks gateway_hooks(EventLog& log) {
  return {[](Transaction& sql, const MachineId& machine) -> std::optional<SessionId> {
            const auto row = sql.query_one("SELECT id FROM sessions WHERE machine_id = ?", machine);
            return row ? std::optional(row->get<SessionId>(0)) : std::nullopt;
          },
          [&log](Transaction& sql, const MachineId& machine, const std::string& type, const Json& fields) {
            tell(log, sql, machine, {type, fields});
          }};
}

}  // namespace roost::session
