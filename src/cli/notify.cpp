#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"
#include "notify/notifier.hpp"

namespace roost::cli {
namespace {

Task<int> add(const Invocation& invocation) {
  const notify::TargetRequest request{.url = require_utf8(invocation.get("URL")),
                                      .token = invocation.has("--token") ? read_secret("Access token: ") : ""};
  const auto made = co_await call("POST", "/notification-targets", to_json(request));
  print_result(invocation, made, from_json<notify::TargetInfo>(made).id.str());
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<notify::TargetInfo>(
      invocation, co_await list_all("/notification-targets"), {"ID", "WAY", "HOST", "PROBLEM"},
      [](const auto& one) -> Row { return {one.id.str(), to_string(one.way), one.host, one.problem.value_or("")}; });
  co_return 0;
}

Task<int> test(const Invocation& invocation) {
  print_result(invocation, co_await call("POST", invocation.path_of("notification-targets") + "/test"), "Sent.");
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("notification-targets")));
  co_return 0;
}

}  // namespace

void add_notify_commands(std::vector<Command>& commands) {
  const Option id{"ID", "From `roost notify ls`"};
  commands.push_back({"notify", "Where notifications go"});
  commands.push_back({"notify add",
                      "Send them to an ntfy topic",
                      {{"URL", "The topic's address"}, {"--token", "Read its access token from standard input"}},
                      add});
  commands.push_back({"notify ls", "List topics, and devices that get pushes", {}, list});
  commands.push_back({"notify test", "Send one now", {id}, test});
  commands.push_back({"notify rm", "Stop sending them there", {id}, remove});
}

}  // namespace roost::cli
