// The commands that talk with an agent: run, send and attach.

#include <unistd.h>

#include <csignal>

#include "cli/approval_view.hpp"
#include "cli/chat.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/fields.hpp"
#include "cli/files.hpp"
#include "cli/local_server.hpp"
#include "cli/narration.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "cli/transcript.hpp"

namespace roost::cli {
namespace {

struct Session {
  std::string id;
  std::optional<std::string> machine;
  std::string agent = "shell";
  std::int64_t last_seq = 0;

  std::string path() const { return "/sessions/" + id; }
  bool is_shell() const { return agent == "shell"; }
};
BOOST_DESCRIBE_STRUCT(Session, (), (id, machine, agent, last_seq))

struct Receipt {
  std::int64_t seq = 0;
  std::int64_t turn = 0;
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (seq, turn))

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

/// Prints the events after `after`: to the end of one turn, or else all that there are, and on until no turn is open.
Task<int> print_transcript(Session session, std::int64_t after, std::optional<std::int64_t> turn, bool as_json) {
  Transcript transcript({as_json, turn});
  co_await follow_events(session.path(), after, [&](const Json& event) -> Task<bool> {
    co_return co_await transcript.show(event) || (!turn && count_in(event, "seq") < session.last_seq);
  });
  co_return turn ? transcript.exit_code() : 0;
}

/// The same for a model's session.
Task<int> narrate(Session session, std::int64_t after, std::optional<std::int64_t> turn) {
  Narration narration({session.id, turn, Palette(STDERR_FILENO), ::isatty(STDOUT_FILENO) == 1});
  const auto take = [&](const Json& event) -> Task<bool> {
    for (const auto& piece : narration.tell(event)) co_await pass_on(!piece.is_reply, piece.text);
    co_return !narration.is_over() || (!turn && count_in(event, "seq") < session.last_seq);
  };
  if (turn > 1) {
    // An earlier turn that waits for an answer holds ours up.
    for (const auto& approval : co_await open_approvals(session.id)) co_await take(approval);
  }
  co_await follow_events(session.path(), after, take);
  co_return turn ? narration.exit_code() : 0;
}

/// Shows the turn that `receipt` is for, or without one, the whole session.
Task<int> follow(const Invocation& invocation, SignalWatcher& interrupts, Session session,
                 std::optional<Receipt> receipt) {
  const auto after = receipt ? receipt->seq - 1 : 0;
  const auto turn = receipt ? std::optional(receipt->turn) : std::nullopt;
  const bool is_narrated = !session.is_shell() && !invocation.wants_json();
  // One turn's reply and asides must still part ways if standard error leads elsewhere.
  if (is_narrated && has_the_terminal() && (!turn || ::isatty(STDERR_FILENO) == 1))
    co_return co_await chat({session.id, session.agent, after, turn ? after : session.last_seq, turn});
  if (!turn && session.last_seq == 0) co_return 0;
  auto work =
      is_narrated ? narrate(session, after, turn) : print_transcript(session, after, turn, invocation.wants_json());
  co_return co_await until_detached(interrupts, session.id, std::move(work));
}

std::vector<Attachment> read_attachments(const Invocation& invocation) {
  std::vector<Attachment> files;
  for (const auto& path : invocation.all("--attach")) files.push_back(read_attachment(path));
  return files;
}

Task<> upload_attachments(std::string path, const std::vector<Attachment>& files, std::vector<std::string>& ids) {
  for (const auto& file : files) ids.push_back(co_await upload_attachment(path, file));
}

Task<> fill_workspace(Session session, const Fd& tar) {
  if (!session.machine) fail(ErrorKind::protocol, "the server made no machine to copy the folder into");
  co_await upload_tar(tar, *session.machine, "/workspace");
  // So that `roost diff` shows the agent's work, and not what came uncommitted.
  if (!session.is_shell()) co_await call("POST", session.path() + "/baseline");
}

Task<> give_up(SignalWatcher& interrupts) {
  co_await interrupts.next();
  fail(ErrorKind::conflict, "interrupted before the task began");
}

JsonObject session_spec(const Invocation& invocation) {
  for (const char* other : {"--repo", "--project"}) {
    if (invocation.has("--copy") && invocation.has(other))
      fail(ErrorKind::invalid, "--copy and {} both fill /workspace; give one", other);
  }
  auto wanted = invocation.texts({"agent", "project", "branch", "repo", "repo_secret", "egress", "model", "mode"});
  wanted["machine"] = machine_spec(invocation);
  if (invocation.has("--ask")) wanted["ask"] = true;
  if (invocation.has("--copy") && invocation.find("--agent") != "shell") wanted["needs_machine"] = true;
  return wanted;
}

Task<int> run(const Invocation& invocation) {
  // Before anything is made, since this is what can be wrong.
  const auto wanted = session_spec(invocation);
  require_utf8(invocation.get("TASK"));
  const auto files = read_attachments(invocation);
  const auto workspace = invocation.has("--copy") ? pack_workspace(invocation.get("--copy")) : Fd();

  co_await ensure_server();
  if (const auto agent = invocation.find("--agent"); agent && agent != "shell") co_await ensure_installed(*agent);
  const auto made = co_await post_once("/sessions", wanted);
  const auto session = from_json<Session>(made);

  SignalWatcher interrupts({SIGINT});
  Receipt receipt;
  std::exception_ptr failure;
  try {
    std::vector<std::string> file_ids;
    if (workspace) co_await race(fill_workspace(session, workspace), give_up(interrupts));
    if (!files.empty()) co_await race(upload_attachments(session.path(), files, file_ids), give_up(interrupts));
    receipt = from_json<Receipt>(
        co_await post_once(session.path() + "/messages", message_body(invocation.get("TASK"), file_ids)));
  } catch (const Error& error) {
    // Without an answer, the task may have begun, and so the session stays.
    if (error.kind() == ErrorKind::disconnected) throw;
    failure = std::current_exception();
  }
  if (failure) {
    co_await call("DELETE", session.path());
    std::rethrow_exception(failure);
  }

  if (invocation.has("--detach")) {
    print_result(invocation, made, session.id);
    co_return 0;
  }
  say(fmt::format("Session {}. Ctrl-C detaches, and the task goes on.", session.id));
  co_return co_await follow(invocation, interrupts, session, receipt);
}

Task<int> send(const Invocation& invocation) {
  const auto path = invocation.path_of("sessions");
  require_utf8(invocation.get("TEXT"));
  const auto files = read_attachments(invocation);
  std::optional<Session> session;
  if (!invocation.has("--detach")) session = from_json<Session>(co_await call("GET", path));
  std::vector<std::string> file_ids;
  co_await upload_attachments(path, files, file_ids);

  SignalWatcher interrupts({SIGINT});
  const auto receipt = co_await post_once(path + "/messages", message_body(invocation.get("TEXT"), file_ids));
  if (session) co_return co_await follow(invocation, interrupts, *session, from_json<Receipt>(receipt));
  print_result(invocation, receipt);
  co_return 0;
}

Task<int> attach(const Invocation& invocation) {
  const auto session = from_json<Session>(co_await call("GET", invocation.path_of("sessions")));
  SignalWatcher interrupts({SIGINT});
  co_return co_await follow(invocation, interrupts, session, std::nullopt);
}

}  // namespace

void add_message_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The session"};
  const Option files{"--attach FILE...", "Send a file with it, such as a photo or a PDF"};
  commands.push_back(
      {"run", "Hand a task to an agent, in a new session; starts the local server if none runs",
       with_machine_options({{"TASK", "What to do; for the shell agent, a bash command"},
                             {"--agent NAME", "Who does it, from `roost agent ls` [the configured one, else roost]"},
                             {"--model NAME", "From `roost model ls` [the default]"},
                             {"--ask", "Ask before every edit and command"},
                             {"--mode MODE", "One of the agent's own modes, such as plan"},
                             files,
                             {"--copy DIR", "Copy a folder to /workspace, but for what git ignores"},
                             {"--project NAME", "Start from a prepared workspace; `roost project ls` lists them"},
                             {"--repo URL", "Clone a repository to /workspace, on a branch that the session may push"},
                             {"--branch NAME", "The branch to start from [the default one]"},
                             {"--repo-secret NAME", "The secret for it, if its host has several"},
                             {"--egress LEVEL", "none, packages or public, instead of your usual level"},
                             {"--detach", "Print the session's id, and do not wait"}}),
       run});
  commands.push_back({"send",
                      "Send a message, which wakes the session's machine, and follow its turn",
                      {id, {"TEXT", "The message"}, files, {"--detach", "Do not wait for the turn"}},
                      send});
  commands.push_back(
      {"attach", "Show a session from its start, and follow it; at a terminal, chat with its agent", {id}, attach});
}

}  // namespace roost::cli
