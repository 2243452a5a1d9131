#include <unistd.h>

#include <algorithm>

#include "cli/approval_view.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Approval {
  std::string id;
  std::string status;
  Time created_at;
  std::optional<std::string> session;
  std::string text;
  bool late = false;
  bool blocks = false;
};
BOOST_DESCRIBE_STRUCT(Approval, (), (id, status, created_at, session, text, late, blocks))

Task<int> show(const Invocation& invocation) {
  const auto found = co_await call("GET", invocation.path_of("approvals"));
  print_result(invocation, found,
               show_approval(found, Palette(STDOUT_FILENO)) + "It is " + text_in(found, "status") + ".");
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  if (invocation.has("ID")) co_return co_await show(invocation);
  const auto found = co_await list_all(invocation.has("--all") ? "/approvals?status=all" : "/approvals");
  print_list<Approval>(invocation, found, {"ID", "STATUS", "ASKED", "SESSION", "QUESTION"},
                       [](const Approval& one) -> Row {
                         return {one.id, one.status, age(one.created_at), one.session.value_or(""), one.text};
                       });
  const auto has_details = [](const Json& one) { return field(one, "details").is_object(); };
  if (!invocation.wants_json() && std::ranges::any_of(items_in(found, "items"), has_details))
    say(fmt::format("`{} approvals ID` shows all that one would allow.", own_name()));
  co_return 0;
}

Task<int> approve(const Invocation& invocation) {
  const auto consent = invocation.texts({"scope", "answer"});
  const auto answered = co_await call("POST", invocation.path_of("approvals") + "/approve", consent);
  const auto approval = from_json<Approval>(answered);
  if (approval.late && !approval.blocks) say("Approved. The program had stopped waiting, so it must try again.");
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
      {"approvals",
       "List the questions that wait for your answer",
       {{"[ID]", "Show this one whole, with its command or diff"}, {"--all", "Those with an answer too"}},
       list});
  commands.push_back({"approve",
                      "Say yes to one",
                      {id,
                       {"--scope SCOPE", "once, machine (from now on, for this one) or always [once]"},
                       {"--answer TEXT", "For an agent's question"}},
                      approve});
  commands.push_back({"deny", "Say no to one", {id}, deny});
}

}  // namespace roost::cli
