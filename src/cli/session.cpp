#include <csignal>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"
#include "cli/transcript.hpp"
#include "session/sessions.hpp"

namespace roost::cli {
namespace {

/// Runs `work`, unless Ctrl-C comes first. That leaves the task running: only `roost cancel` ends it.
Task<int> until_detached(SignalWatcher& interrupts, std::string id, Task<int> work) {
  int code = 128 + SIGINT;
  const auto finish = [&]() -> Task<> { code = co_await std::move(work); };
  const auto detach = [&]() -> Task<> {
    co_await interrupts.next();
    say(fmt::format("\nDetached; the task goes on. To come back: {} attach {}", own_name(), id));
  };
  co_await race(finish(), detach());
  co_return code;
}

Task<int> follow_turn(std::string path, session::Receipt receipt, bool as_json) {
  Transcript transcript({as_json, receipt.turn});
  co_await follow_events(path, receipt.seq - 1, [&](const Json& event) { return transcript.show(event); });
  co_return transcript.exit_code();
}

Task<Json> post_message(const std::string& path, const std::string& text) {
  return post_once(path + "/messages", JsonObject{{"text", require_utf8(text)}});
}

Task<int> run(const Invocation& invocation) {
  JsonObject wanted{{"machine", machine_spec(invocation)}};
  for (const char* field : {"agent", "repo", "repo_secret", "egress"}) {
    if (const auto value = invocation.find(server::flag_for(field))) wanted[field] = to_json(*value);
  }
  if (invocation.has("--copy") && invocation.has("--repo"))
    fail(ErrorKind::invalid, "--copy and --repo both fill /workspace; give one");
  // Before anything is made, since this is what can be wrong.
  require_utf8(invocation.get("TASK"));
  const auto workspace = invocation.has("--copy") ? pack_workspace(invocation.get("--copy")) : Fd();

  co_await ensure_server();
  const auto made = co_await post_once("/sessions", wanted);
  const auto session = from_json<session::NewSession>(made);
  const auto path = "/sessions/" + session.id.str();

  SignalWatcher interrupts({SIGINT});
  session::Receipt receipt;
  std::exception_ptr failure;
  try {
    const auto give_up = [&]() -> Task<> {
      co_await interrupts.next();
      fail(ErrorKind::conflict, "interrupted before the task began");
    };
    if (workspace) co_await race(upload_tar(workspace, session.machine.value().str(), "/workspace"), give_up());
    receipt = from_json<session::Receipt>(co_await post_message(path, invocation.get("TASK")));
  } catch (const Error& error) {
    // Without an answer, the task may have begun, and so the session stays.
    if (error.kind() == ErrorKind::disconnected) throw;
    failure = std::current_exception();
  }
  if (failure) {
    co_await call("DELETE", path);
    std::rethrow_exception(failure);
  }

  if (invocation.has("--detach")) {
    print_result(invocation, made, session.id.str());
    co_return 0;
  }
  say(fmt::format("Session {}. Ctrl-C detaches, and the task goes on.", session.id));
  co_return co_await until_detached(interrupts, session.id.str(), follow_turn(path, receipt, invocation.wants_json()));
}

Task<int> send(const Invocation& invocation) {
  const auto path = invocation.path_of("sessions");
  SignalWatcher interrupts({SIGINT});
  const auto receipt = co_await post_message(path, invocation.get("TEXT"));
  if (invocation.has("--detach")) {
    print_result(invocation, receipt);
    co_return 0;
  }
  co_return co_await until_detached(interrupts, invocation.get("ID"),
                                    follow_turn(path, from_json<session::Receipt>(receipt), invocation.wants_json()));
}

Task<int> replay(std::string path, bool as_json) {
  const auto last = from_json<session::SessionInfo>(co_await call("GET", path)).last_seq;
  if (last == 0) co_return 0;
  Transcript transcript({as_json});
  const auto take = [&](const Json& event) -> Task<bool> {
    co_return co_await transcript.show(event) || from_json<session::Seq>(event.at("seq")) < last;
  };
  co_await follow_events(path, 0, take);
  co_return 0;
}

Task<int> attach(const Invocation& invocation) {
  SignalWatcher interrupts({SIGINT});
  co_return co_await until_detached(interrupts, invocation.get("ID"),
                                    replay(invocation.path_of("sessions"), invocation.wants_json()));
}

Task<int> events(const Invocation& invocation) {
  const auto path = invocation.path_of("sessions");
  const auto after = invocation.count("--after").value_or(0);
  const auto last = invocation.has("--follow") ? std::numeric_limits<session::Seq>::max()
                                               : from_json<session::SessionInfo>(co_await call("GET", path)).last_seq;
  const auto take = [&](const Json& event) -> Task<bool> {
    print(json_text(event));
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
  commands.push_back(
      {"run", "Hand a task to an agent, in a new machine; starts the local server if none runs",
       with_machine_options({{"TASK", "What to do; for the shell agent, a bash command"},
                             {"--agent NAME", "Who does it: shell"},
                             {"--copy DIR", "Copy a folder to /workspace, but for what git ignores"},
                             {"--repo URL", "Clone a repository to /workspace, on a branch that the session may push"},
                             {"--repo-secret NAME", "The secret for it, if its host has several"},
                             {"--egress LEVEL", "none, packages or public, instead of your usual level"},
                             {"--detach", "Print the session's id, and do not wait"}}),
       run});
  commands.push_back({"ls", "List sessions", {}, list});
  commands.push_back({"attach", "Show all of a session's output, and follow it while it works", {id}, attach});
  commands.push_back({"send",
                      "Send a message, which wakes the session's machine, and follow its turn",
                      {id, {"TEXT", "The message"}, {"--detach", "Do not wait for the turn"}},
                      send});
  commands.push_back({"cancel", "End a session's turn in progress", {id}, cancel});
  commands.push_back({"rm", "Remove a session, its log and its machine", {id}, remove});
  commands.push_back({"events",
                      "Print a session's log, one JSON value a line",
                      {id, {"--after SEQ", "Begin after this event"}, {"--follow", "Wait for more"}},
                      events});
}

}  // namespace roost::cli
