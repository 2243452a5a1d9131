#pragma once

// Which of a session's news is worth a notification or a callback, and in what words.

#include "approval/approvals.hpp"
#include "notify/callbacks.hpp"
#include "session/event_log.hpp"
#include "usage/budgets.hpp"

namespace roost::session {

/// For EventLog::observe(), and Approvals::observe().
void alert_to_event(notify::Notifier& notifier, store::Transaction& sql, const SessionId& session,
                    const EventHead& head, const Json& fields);
void alert_to_approval(notify::Notifier& notifier, store::Transaction& sql, const approval::Approval& approval);

/// The same two, for a backend.
void call_back_on_event(notify::Callbacks& callbacks, store::Transaction& sql, const SessionId& session,
                        const EventHead& head, const Json& fields);
void call_back_on_approval(notify::Callbacks& callbacks, store::Transaction& sql, const approval::Approval& approval);

/// For usage::Budgets.
void alert_to_warning(notify::Notifier& notifier, notify::Callbacks& callbacks, store::Transaction& sql,
                      const UserId& user, const UserId& keeper, const usage::Alarm& warning);

}  // namespace roost::session
