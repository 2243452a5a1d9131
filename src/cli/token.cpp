#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "gateway/policy.hpp"
#include "identity/accounts.hpp"

namespace roost::cli {
namespace {

void print_exports(const Invocation& invocation, const JsonObject& variables) {
  std::vector<std::string> lines;
  for (const auto& one : variables) {
    lines.push_back(fmt::format("export {}='{}'", std::string_view(one.key()),
                                replace_all(from_json<std::string>(one.value()), "'", R"('\'')")));
  }
  print_result(invocation, variables, join(lines, "\n"));
}

Task<> print_variables(const Invocation& invocation, identity::NewToken key) {
  const auto url = server_url();
  // With no domain, an SDK would turn to E2B's own service for whatever the two URLs do not cover.
  const JsonObject variables{
      {"E2B_API_URL", url}, {"E2B_SANDBOX_URL", url}, {"E2B_API_KEY", key.token}, {"E2B_DOMAIN", "localhost"}};
  print_exports(invocation, variables);
  if (invocation.has("--user") || key.service) co_return;
  const auto own = from_json<std::string>((co_await call("GET", "/egress")).at("level"));
  if (gateway::parse_level(own) < gateway::parse_level(key.network.value_or("none"))) {
    say(fmt::format("Sandboxes get no more than your own network level, which is {}. `{} egress level` changes that.",
                    own, own_name()));
  }
}

Task<int> create(const Invocation& invocation) {
  auto wanted = invocation.texts({"name", "network", "expires_in"});
  if (invocation.has("--e2b")) wanted["e2b"] = true;
  if (invocation.has("--service")) wanted["service"] = true;
  if (invocation.has("--scope")) wanted["scopes"] = to_json(split(join(invocation.all("--scope"), ","), ','));
  const auto path = co_await for_user(invocation, "/tokens");
  const auto made = co_await call("POST", path, wanted);
  const auto token = from_json<identity::NewToken>(made);
  if (token.network) {
    co_await print_variables(invocation, token);
  } else {
    print_result(invocation, made, token.token);
  }
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  const auto path = co_await for_user(invocation, "/tokens");
  print_list<identity::TokenInfo>(
      invocation, co_await list_all(path), {"ID", "MADE", "FOR", "EXPIRES", "NAME"}, [](const auto& one) -> Row {
        const auto reach = one.network ? "E2B, " + *one.network : one.scopes ? join(*one.scopes, ",") : "all";
        return {one.id.str(), age(one.created_at), (one.service ? "end users: " : "") + reach,
                one.expires_at ? to_string(*one.expires_at) : "never", one.name};
      });
  co_return 0;
}

Task<int> revoke(const Invocation& invocation) {
  const auto path = co_await for_user(invocation, invocation.path_of("tokens"));
  print_result(invocation, co_await call("DELETE", path));
  co_return 0;
}

Task<int> log_in(const Invocation& invocation) {
  const auto url = invocation.get("URL").substr(0, invocation.get("URL").find_last_not_of('/') + 1);
  auto wanted = invocation.texts({"name"});
  wanted["code"] = to_json(invocation.get("CODE"));
  const auto made = from_json<identity::NewToken>(co_await post_unauthenticated(url, "/logins", wanted));
  print_exports(invocation, {{"ROOST_URL", url}, {"ROOST_TOKEN", made.token}});
  say("Set these two in your shell, and keep them in its profile: the token is shown this once.");
  co_return 0;
}

}  // namespace

void add_token_commands(std::vector<Command>& commands) {
  const Option user{"--user NAME", "Whose, if not your own (administrators)"};
  commands.push_back({"token", "Tokens for the HTTP API"});
  commands.push_back(
      {"token create",
       "Make a token; it is shown this once",
       {{"--name NAME", "What it is for"},
        {"--scope SCOPE...", "Limit it to sessions, machines, memory, settings, usage, metrics or admin; or add :read"},
        {"--expires-in TIME", "Like 12h or 90d [never]"},
        user,
        {"--service", "For a product's backend, which makes end users and acts for them (administrators)"},
        {"--e2b", "A key for E2B's SDKs alone; it prints the variables to set"},
        {"--network LEVEL", "With --e2b, the most that its sandboxes reach: none, packages or public"}},
       create});
  commands.push_back({"token ls", "List tokens", {user}, list});
  commands.push_back({"token revoke", "Revoke a token", {{"ID", "From `roost token ls`"}, user}, revoke});
  commands.push_back(
      {"login",
       "Trade an invitation's code for a token; it prints the variables to set",
       {{"URL", "The server"}, {"CODE", "From an invitation, or the app"}, {"--name NAME", "For the token"}},
       log_in});
}

}  // namespace roost::cli
