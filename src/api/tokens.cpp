#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

struct TokenRequest {
  std::string name;
  bool e2b = false;  ///< A key for E2B's API, and for nothing else.
  std::optional<std::string> network;
};
BOOST_DESCRIBE_STRUCT(TokenRequest, (), (name, e2b, network))

std::optional<std::string> network_of(const TokenRequest& request) {
  if (!request.e2b && request.network) fail(ErrorKind::invalid, "only a key for E2B's API has a network level");
  return request.e2b ? std::optional(to_string(gateway::parse_level(request.network.value_or("public"))))
                     : std::nullopt;
}

}  // namespace

void add_token_routes(Router& router, identity::Accounts& accounts) {
  router.add("POST", "/tokens", "Make a token; it is shown this once")
      .takes<TokenRequest>()
      .reply(
          [&](Call& call) -> Task<identity::NewToken> {
            // A token would outlive the revocation of a phone that was lost.
            if (call.caller.device) fail(ErrorKind::forbidden, "a device cannot make tokens; use `roost token create`");
            const auto request = co_await call.body<TokenRequest>();
            co_return co_await accounts.create_token(call.caller.user, request.name, network_of(request));
          },
          201);

  paged(router.add("GET", "/tokens", "List tokens, newest first"))
      .reply([&](Call& call) -> Task<store::Page<identity::TokenInfo>> {
        co_return make_page(call, co_await accounts.list_tokens(call.caller.user));
      });

  router.add("DELETE", "/tokens/{id}", "Revoke a token").reply([&](Call& call) -> Task<Nothing> {
    co_await accounts.revoke_token(call.caller.user, call.id<TokenId>());
    co_return Nothing{};
  });
}

}  // namespace roost::api
