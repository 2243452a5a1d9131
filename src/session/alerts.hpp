#pragma once

// Which of a session's news is worth a notification, and in what words.

#include "approval/approvals.hpp"
#include "notify/notifier.hpp"
#include "session/event_log.hpp"

namespace roost::session {

/// For EventLog::observe(), and Approvals::observe().
void alert_to_event(notify::Notifier& notifier, store::Transaction& sql, const SessionId& session,
                    const EventHead& head, const Json& fields);
void alert_to_approval(notify::Notifier& notifier, store::Transaction& sql, const approval::Approval& approval);

}  // namespace roost::session
