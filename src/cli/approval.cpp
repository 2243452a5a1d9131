#include "approval/approvals.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using approval::Approval;

Task<int> list(const Invocation& invocation) {
  const auto found = co_await list_all(invocation.has("--all") ? "/approvals?status=all" : "/approvals");
  print_list<Approval>(invocation, found, {"ID", "STATUS", "ASKED", "SESSION", "QUESTION"},
                       [](const Approval& one) -> Row {
                         return {one.id.str(), to_string(one.status), age(one.created_at),
                                 one.session.value_or(SessionId()).str(), one.text};
                       });
  co_return 0;
}

Task<int> approve(const Invocation& invocation) {
  const JsonObject consent{{"scope", to_json(invocation.find("--scope").value_or("once"))}};
  const auto answered = co_await call("POST", invocation.path_of("approvals") + "/approve", consent);
  if (from_json<Approval>(answered).late) say("Approved. The program had stopped waiting, so it must try again.");
  print_result(invocation, answered);
  co_return 0;
}

Task<int> deny(const Invocation& invocation) {
  print_result(invocation, co_await call("POST", invocation.path_of("approvals") + "/deny"));
  co_return 0;
}

}  // namespace

void add_approval_commands(std::vector<Command>& commands) {
  const Option id{"ID", "From `roost approvals`"};
  commands.push_back(
      {"approvals", "List the questions that wait for your answer", {{"--all", "Those with an answer too"}}, list});
  commands.push_back({"approve",
                      "Say yes to one",
                      {id, {"--scope SCOPE", "once, machine (from now on, for this one) or always [once]"}},
                      approve});
  commands.push_back({"deny", "Say no to one", {id}, deny});
}

}  // namespace roost::cli
