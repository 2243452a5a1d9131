#pragma once

// What happens around a machine, as events in its session's log. Each is part of the transaction that records it.

#include "approval/approvals.hpp"
#include "gateway/session_link.hpp"
#include "machine/record.hpp"
#include "session/event_log.hpp"

namespace roost::session {

void tell_state(EventLog& log, store::Transaction& sql, const machine::Record& machine);
void tell_limit(EventLog& log, store::Transaction& sql, const machine::Record& machine, wire::Limit limit);
void tell_approval(EventLog& log, store::Transaction& sql, const approval::Approval& approval);

gateway::SessionHooks gateway_hooks(EventLog& log);

}  // namespace roost::session
