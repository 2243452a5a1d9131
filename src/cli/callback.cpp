#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"
#include "notify/callbacks.hpp"

namespace roost::cli {
namespace {

Task<int> add(const Invocation& invocation) {
  const JsonObject wanted{{"url", to_json(invocation.get("URL"))}, {"types", to_json(invocation.all("--type"))}};
  const auto made = co_await call("POST", "/callbacks", wanted);
  if (invocation.wants_json()) {
    print(json_text(made));
    co_return 0;
  }
  print_table({{"Callback", text_in(made, "id")}, {"Secret", text_in(made, "secret")}});
  say("The secret is shown this once. Any library for Standard Webhooks checks the signatures with it.");
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<notify::CallbackInfo>(invocation, co_await list_all("/callbacks"),
                                   {"ID", "HOST", "WAITING", "DROPPED", "PROBLEM"}, [](const auto& one) -> Row {
                                     return {one.id.str(), one.host, std::to_string(one.waiting),
                                             std::to_string(one.dropped),
                                             (one.is_disabled ? "disabled: " : "") + one.problem.value_or("")};
                                   });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("callbacks")));
  co_return 0;
}

}  // namespace

void add_callback_commands(std::vector<Command>& commands) {
  commands.push_back({"callback", "Signed webhooks that carry replies and approvals to your backend"});
  commands.push_back(
      {"callback add",
       "Add a callback; its secret is shown this once",
       {{"URL", "Where to post"}, {"--type TYPE...", "Only this type, such as message or approval.requested"}},
       add});
  commands.push_back({"callback ls", "List callbacks, and what waits for each", {}, list});
  commands.push_back({"callback rm", "Remove a callback", {{"ID", "From `roost callback ls`"}}, remove});
}

}  // namespace roost::cli
