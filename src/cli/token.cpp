#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "gateway/policy.hpp"
#include "identity/accounts.hpp"

namespace roost::cli {
namespace {

Task<> print_variables(const Invocation& invocation, identity::NewToken key) {
  const auto url = server_url();
  // With no domain, an SDK would turn to E2B's own service for whatever the two URLs do not cover.
  const JsonObject variables{
      {"E2B_API_URL", url}, {"E2B_SANDBOX_URL", url}, {"E2B_API_KEY", key.token}, {"E2B_DOMAIN", "localhost"}};
  std::vector<std::string> lines;
  for (const auto& one : variables) {
    lines.push_back(fmt::format("export {}='{}'", std::string_view(one.key()),
                                replace_all(from_json<std::string>(one.value()), "'", R"('\'')")));
  }
  print_result(invocation, variables, join(lines, "\n"));
  const auto own = from_json<std::string>((co_await call("GET", "/egress")).at("level"));
  if (gateway::parse_level(own) < gateway::parse_level(key.network.value_or("none"))) {
    say(fmt::format("Sandboxes get no more than your own network level, which is {}. `{} egress level` changes that.",
                    own, own_name()));
  }
}

Task<int> create(const Invocation& invocation) {
  auto wanted = invocation.texts({"name", "network"});
  if (invocation.has("--e2b")) wanted["e2b"] = true;
  const auto made = co_await call("POST", "/tokens", wanted);
  const auto token = from_json<identity::NewToken>(made);
  if (token.network) {
    co_await print_variables(invocation, token);
  } else {
    print_result(invocation, made, token.token);
  }
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<identity::TokenInfo>(
      invocation, co_await list_all("/tokens"), {"ID", "MADE", "FOR", "NAME"}, [](const auto& one) -> Row {
        return {one.id.str(), age(one.created_at), one.network ? "E2B, " + *one.network : "all", one.name};
      });
  co_return 0;
}

Task<int> revoke(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("tokens")));
  co_return 0;
}

}  // namespace

void add_token_commands(std::vector<Command>& commands) {
  commands.push_back({"token", "Tokens for the HTTP API"});
  commands.push_back({"token create",
                      "Make a token; it is shown this once",
                      {{"--name NAME", "What it is for"},
                       {"--e2b", "A key for E2B's SDKs alone; it prints the variables to set"},
                       {"--network LEVEL", "With --e2b, the most that its sandboxes reach: none, packages or public"}},
                      create});
  commands.push_back({"token ls", "List tokens", {}, list});
  commands.push_back({"token revoke", "Revoke a token", {{"ID", "From `roost token ls`"}}, revoke});
}

}  // namespace roost::cli
