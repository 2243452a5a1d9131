#pragma once

// What happens around a session, as events in its log. Each is part of the transaction that records it.

#include "approval/approvals.hpp"
#include "gateway/session_link.hpp"
#include "machine/record.hpp"
#include "memory/session_hooks.hpp"
#include "session/event_log.hpp"
#include "usage/ledger.hpp"

namespace roost::session {

void tell_state(EventLog& log, store::Transaction& sql, const machine::Record& machine);
void tell_first_byte(EventLog& log, store::Transaction& sql, const machine::Record& machine);
void tell_recovery(EventLog& log, store::Transaction& sql, const machine::Record& machine, Time as_of, bool is_whole);
void tell_limit(EventLog& log, store::Transaction& sql, const machine::Record& machine, wire::Limit limit);

/// An answer that comes late is a turn of its own for an agent with a model. Then this gives the session.
std::optional<SessionId> tell_approval(EventLog& log, store::Transaction& sql, const approval::Approval& approval);

std::optional<SessionId> tell_charge(EventLog& log, store::Transaction& sql, const usage::Payer& payer,
                                     const usage::Charge& charge);

std::optional<SessionId> session_of(store::Transaction& sql, const MachineId& machine);

gateway::SessionHooks gateway_hooks(EventLog& log);
memory::SessionHooks memory_hooks(EventLog& log);

}  // namespace roost::session
