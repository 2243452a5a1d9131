#include "cli/changes.hpp"

#include <unistd.h>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/diff_view.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Pushed {
  std::string repo;
  std::string branch;
  std::string commit;
};
BOOST_DESCRIBE_STRUCT(Pushed, (), (repo, branch, commit))

struct PullRequest {
  std::string url;
};
BOOST_DESCRIBE_STRUCT(PullRequest, (), (url))

Task<int> diff(const Invocation& invocation) {
  const auto patch = co_await fetch_diff(invocation.path_of("sessions"));
  if (invocation.wants_json()) {
    print(harmless_json(json_text(JsonObject{{"diff", to_json(patch)}})));
  } else if (patch.empty()) {
    say("No changes.");
  } else {
    // Elsewhere than at a terminal it stays exact, for `git apply`.
    co_await pass_on(false, ::isatty(STDOUT_FILENO) == 1 ? show_patch(patch, Palette(STDOUT_FILENO)) : patch);
  }
  co_return 0;
}

Task<int> push(const Invocation& invocation) {
  const auto reply = co_await call("POST", invocation.path_of("sessions") + "/push", invocation.texts({"message"}));
  const auto pushed = from_json<Pushed>(reply);
  print_result(
      invocation, reply,
      printable(fmt::format("Pushed {} to {} at {}", pushed.commit.substr(0, 12), pushed.branch, pushed.repo)));
  co_return 0;
}

Task<int> open_pull_request(const Invocation& invocation) {
  auto wanted = invocation.texts({"title", "body", "base"});
  if (invocation.has("--draft")) wanted["draft"] = true;
  const auto reply = co_await call("POST", invocation.path_of("sessions") + "/pull-request", wanted);
  print_result(invocation, reply, printable(from_json<PullRequest>(reply).url));
  co_return 0;
}

}  // namespace

Task<std::string> fetch_diff(const std::string& session_path) {
  return fetch_bytes(session_path + "/diff");
}

void add_change_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The session"};
  commands.push_back({"diff", "Show what a session has changed in /workspace", {id}, diff});
  commands.push_back({"push",
                      "Commit a session's changes, and push its branch",
                      {id, {"--message TEXT", "For the commit of what is not yet committed"}},
                      push});
  commands.push_back({"pr",
                      "Push a session's branch, and open a pull request on GitHub",
                      {id,
                       {"--title TEXT", "Its title"},
                       {"--body TEXT", "Its description"},
                       {"--base BRANCH", "What to merge into [the branch that the session began from]"},
                       {"--draft", "Open it as a draft"}},
                      open_pull_request});
}

}  // namespace roost::cli
