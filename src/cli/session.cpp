#include <limits>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/terminal_text.hpp"
#include "cli/transcript.hpp"
#include "session/sessions.hpp"

namespace roost::cli {
namespace {

Task<int> events(const Invocation& invocation) {
  const auto path = invocation.path_of("sessions");
  const auto after = invocation.count("--after").value_or(0);
  const auto last = invocation.has("--follow") ? std::numeric_limits<session::Seq>::max()
                                               : from_json<session::SessionInfo>(co_await call("GET", path)).last_seq;
  const auto take = [&](const Json& event) -> Task<bool> {
    print(harmless_json(json_text(event)));
    co_return from_json<session::Seq>(event.at("seq")) < last;
  };
  if (after < last) co_await follow_events(path, after, take);
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<session::SessionInfo>(invocation, co_await list_all("/sessions"),
                                   {"ID", "AGENT", "STATE", "MACHINE", "ACTIVE", "TASK"},
                                   [](const session::SessionInfo& one) -> Row {
                                     return {one.id.str(),
                                             one.agent,
                                             one.last_status ? to_string(*one.last_status) : to_string(one.state),
                                             one.machine_state ? to_string(*one.machine_state) : "",
                                             age(one.updated_at),
                                             one.title};
                                   });
  co_return 0;
}

Task<int> set(const Invocation& invocation) {
  if (invocation.has("--ask") && invocation.has("--no-ask"))
    fail(ErrorKind::invalid, "give --ask or --no-ask, not both");
  auto wanted = invocation.texts({"model", "mode"});
  if (invocation.has("--ask") || invocation.has("--no-ask")) wanted["ask"] = invocation.has("--ask");
  if (wanted.empty()) fail(ErrorKind::invalid, "say what to change: --model, --mode, --ask or --no-ask");
  print_result(invocation, co_await call("PATCH", invocation.path_of("sessions"), wanted));
  co_return 0;
}

Task<int> cancel(const Invocation& invocation) {
  const auto reply = co_await call("POST", invocation.path_of("sessions") + "/cancel");
  if (!from_json<session::Cancellation>(reply).turn) say("The session has no turn in progress.");
  print_result(invocation, reply);
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("sessions")));
  co_return 0;
}

}  // namespace

void add_session_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The session"};
  commands.push_back({"ls", "List sessions", {}, list});
  commands.push_back(
      {"set",
       "Change a session's settings: Roost's own agent obeys from its next step, others from their next turn",
       {id,
        {"--model NAME", "From `roost model ls`"},
        {"--ask", "Ask before every edit and command"},
        {"--no-ask", "Ask only before reaching outside the machine"},
        {"--mode MODE", "One of the agent's own modes, such as plan"}},
       set});
  commands.push_back({"cancel", "End a session's turn in progress", {id}, cancel});
  commands.push_back({"rm", "Remove a session, its log and its machine", {id}, remove});
  commands.push_back({"events",
                      "Print a session's log, one JSON value a line",
                      {id, {"--after SEQ", "Begin after this event"}, {"--follow", "Wait for more"}},
                      events});
}

}  // namespace roost::cli
