#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Preview {
  std::string id;
  std::string machine;
  int port = 0;
  std::string link;
  Time expires_at;
  std::optional<std::string> warning;
};
BOOST_DESCRIBE_STRUCT(Preview, (), (id, machine, port, link, expires_at, warning))

Task<int> make(const Invocation& invocation) {
  JsonObject wanted{{"port", invocation.count("PORT").value()}};
  if (const auto lifetime = invocation.find("--for")) wanted["lifetime"] = to_json(parse_duration(*lifetime));
  const auto reply = co_await call("POST", co_await machine_path(invocation) + "/previews", wanted);
  const auto preview = from_json<Preview>(reply);
  print_result(invocation, reply, preview.link);
  if (invocation.wants_json()) co_return 0;
  say(fmt::format("Whoever has this link can use the port until {}. `{} preview rm {}` ends that.",
                  to_string(preview.expires_at), own_name(), preview.id));
  if (preview.warning) say(*preview.warning);
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  std::string path;
  if (invocation.has("ID")) path = co_await machine_path(invocation);
  print_list<Preview>(invocation, co_await list_all(path + "/previews"), {"ID", "MACHINE", "PORT", "ENDS IN", "LINK"},
                      [](const Preview& one) -> Row {
                        return {one.id, one.machine, std::to_string(one.port), roughly(one.expires_at - now()),
                                one.link};
                      });
  co_return 0;
}

Task<int> revoke(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("previews")));
  co_return 0;
}

Task<int> show_remote(const Invocation& invocation) {
  const auto& id = invocation.get("ID");
  const auto path = invocation.path_of(id.starts_with(MachineIdKind::prefix) ? "machines" : "sessions");
  co_await call("GET", path);
  const auto url = fmt::format("{}/api/v1{}/git", server_url(), path);
  // Tags have no namespace, so an agent's tag `origin/main` would pass for the user's branch.
  print_result(
      invocation, JsonObject{{"url", to_json(url)}, {"snapshot", "roost-snapshot"}},
      fmt::format("git remote add --no-tags {0} {1}\ngit fetch {0}\ngit switch --detach {0}/roost-snapshot", id, url));
  if (!invocation.wants_json())
    say(fmt::format("Give git any user name, and a token from `{} token create` as the password.", own_name()));
  co_return 0;
}

}  // namespace

void add_preview_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The machine, or its session"};
  commands.push_back(
      {"preview",
       "Make a private link to a port in a machine",
       {id, {"PORT", "Where a program in it serves HTTP"}, {"--for DURATION", "How long it lasts [24h]"}},
       make});
  commands.push_back({"preview ls", "List previews, with their links", {{"[ID]", "A machine, or its session"}}, list});
  commands.push_back({"preview rm", "Revoke a preview", {{"ID", "From `roost preview ls`"}}, revoke});
  commands.push_back({"remote", "Show the git commands that fetch a workspace, committed or not", {id}, show_remote});
}

}  // namespace roost::cli
