#include "session/alerts.hpp"

#include "session/agent.hpp"
#include "session/inbox.hpp"

namespace roost::session {
namespace {

using store::Transaction;

std::string titled(std::string_view what, std::string_view title) {
  return title.empty() ? std::string(what) : fmt::format("{}: {}", what, title);
}

/// An agent's reply is among its turn's last events, so this never reads far.
std::string last_words(Transaction& sql, const SessionId& session, const EventHead& end) {
  for (const auto& row : sql.query("SELECT fields FROM events WHERE session_id = ? AND seq > ? AND turn = ? AND type = "
                                   "'message' ORDER BY seq DESC",
                                   session, end.seq - 50, end.turn)) {
    if (const auto message = row.get<Message>(0); message.role == "assistant") return message.text;
  }
  return "The turn is done.";
}

}  // namespace

void alert_to_event(notify::Notifier& notifier, Transaction& sql, const SessionId& session, const EventHead& head,
                    const Json& fields) {
  if (head.type != "turn.finished" && head.type != "notification") return;
  const auto row = sql.query_one("SELECT owner_id, title, parent_id FROM sessions WHERE id = ?", session).value();
  const auto announce = [&](std::string_view what, std::string text) {
    notifier.announce(sql, row.get<UserId>(0),
                      {titled(what, row.get<std::string>(1)), std::move(text), session, std::nullopt, head.seq});
  };
  if (head.type == "notification") return announce("News", from_json<std::string>(fields.at("text")));

  // A sub-task reports to its parent, and whoever cancelled a turn knows of it.
  const auto outcome = from_json<Outcome>(fields);
  if (row.get<std::optional<SessionId>>(2) || outcome.status == TurnStatus::cancelled) return;
  if (outcome.status == TurnStatus::completed) return announce("Done", last_words(sql, session, head));
  announce("Failed", outcome.error.value_or(outcome.exit_code ? fmt::format("It exited with {}.", *outcome.exit_code)
                                                              : "The turn failed."));
}

void alert_to_approval(notify::Notifier& notifier, Transaction& sql, const approval::Approval& approval) {
  if (approval.status != approval::Status::open) return notify::Notifier::retract(sql, approval.id);
  const auto row = sql.query_one("SELECT title, last_seq FROM sessions WHERE id = ?", approval.session);
  notifier.announce(sql, approval.owner,
                    {titled(approval.kind == "question" ? "Question" : "Approval", row ? row->get<std::string>(0) : ""),
                     approval.text, approval.session, approval.id, row ? row->get<Seq>(1) : 0});
}

void call_back_on_event(notify::Callbacks& callbacks, Transaction& sql, const SessionId& session, const EventHead& head,
                        const Json& fields) {
  const bool is_reply = head.type == "message" && fields.at("role") == "assistant";
  if (!is_reply && head.type != "turn.finished" && head.type != "notification") return;
  const auto row = sql.query_one("SELECT owner_id, parent_id FROM sessions WHERE id = ?", session).value();
  auto data = fields.as_object();
  data.insert({{"session", session.str()},
               {"parent", to_json(row.get<std::optional<SessionId>>(1))},
               {"seq", head.seq},
               {"turn", to_json(head.turn)}});
  callbacks.announce(sql, row.get<UserId>(0), head.type, std::move(data));
}

void call_back_on_approval(notify::Callbacks& callbacks, Transaction& sql, const approval::Approval& approval) {
  const auto* type = approval.status == approval::Status::open ? "approval.requested" : "approval.resolved";
  auto data = to_json(approval).as_object();
  if (approval.kind != approval::budget_question) return callbacks.announce(sql, approval.owner, type, std::move(data));
  callbacks.announce(sql, UserId::parse(split(approval.subject, ' ').at(0)), type, std::move(data), approval.owner);
}

void alert_to_warning(notify::Notifier& notifier, notify::Callbacks& callbacks, Transaction& sql, const UserId& user,
                      const UserId& keeper, const usage::Alarm& warning) {
  for (const auto& person : std::set{user, keeper}) notifier.announce(sql, person, {"Budget", warning.text});
  callbacks.announce(sql, user, "budget.warning", to_json(warning).as_object(), keeper);
}

}  // namespace roost::session
