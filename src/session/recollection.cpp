#include "session/recollection.hpp"

#include "base/peek.hpp"
#include "memory/clones.hpp"
#include "memory/timeline/timeline.hpp"

namespace roost::session {
namespace {

/// The timeline looks for secrets and then keeps less, which drops any that this cut in two.
constexpr std::size_t longest_text = 32 << 10;

std::string last_reply(store::Transaction& sql, const Turn& turn) {
  for (const auto& row :
       sql.query("SELECT fields FROM events WHERE session_id = ? AND turn = ? AND type = 'message'"
                 " AND seq > (SELECT seq FROM turns WHERE session_id = ? AND number = ?) ORDER BY seq DESC LIMIT 20",
                 turn.session().id, turn.number(), turn.session().id, turn.number())) {
    const auto fields = row.get<Json>(0);
    if (Peek(fields)["role"] == "assistant") return Peek(fields)["text"].text();
  }
  return "";
}

std::string asker_of(const Turn& turn) {
  if (turn.message().source) return *turn.message().source;
  if (turn.message().role != "user") return "Roost";
  return turn.session().parent ? "session " + turn.session().parent->str() : "the user";
}

std::string status_of(const Outcome& outcome) {
  const bool is_passive = outcome.status == TurnStatus::cancelled || outcome.status == TurnStatus::interrupted;
  return (is_passive ? "was " : "") + to_string(outcome.status) +
         (outcome.exit_code ? fmt::format(" with exit code {}", *outcome.exit_code) : "");
}

}  // namespace

void record_turn(memory::Timeline& timeline, store::Transaction& sql, const Turn& turn, const Outcome& outcome) {
  const auto& session = turn.session();
  if (session.machine_spec.memory != machine::MemoryAccess::read_write ||
      !memory::folders_of(session.machine_spec).covers("timeline/raw/turn.md"))
    return;
  const auto asked =
      sql.query_one("SELECT time FROM turns JOIN events USING (session_id, seq) WHERE session_id = ? AND number = ?",
                    session.id, turn.number());
  timeline.record(
      sql, session.owner,
      {session.id, turn.number(), now(), session.agent, asker_of(turn), clip(turn.message().text, longest_text),
       clip(last_reply(sql, turn), longest_text), status_of(outcome), asked->get<Time>(0)});
}

}  // namespace roost::session
