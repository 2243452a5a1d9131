#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "identity/accounts.hpp"

namespace roost::cli {
namespace {

Task<int> create(const Invocation& invocation) {
  const JsonObject wanted{{"name", to_json(invocation.find("--name").value_or(""))}};
  const auto made = co_await call("POST", "/tokens", wanted);
  print_result(invocation, made, from_json<identity::NewToken>(made).token);
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<identity::TokenInfo>(invocation, co_await list_all("/tokens"), {"ID", "MADE", "NAME"},
                                  [](const auto& one) -> Row { return {one.id.str(), age(one.created_at), one.name}; });
  co_return 0;
}

Task<int> revoke(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("tokens")));
  co_return 0;
}

}  // namespace

void add_token_commands(std::vector<Command>& commands) {
  commands.push_back({"token", "Tokens for the HTTP API"});
  commands.push_back(
      {"token create", "Make a token; it is shown this once", {{"--name NAME", "What it is for"}}, create});
  commands.push_back({"token ls", "List tokens", {}, list});
  commands.push_back({"token revoke", "Revoke a token", {{"ID", "From `roost token ls`"}}, revoke});
}

}  // namespace roost::cli
