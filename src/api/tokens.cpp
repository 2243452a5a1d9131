#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

constexpr Duration login_code_lifetime = 10min;

struct TokenRequest {
  std::string name;
  bool e2b = false;  ///< A key for E2B's API, and for nothing else.
  std::optional<std::string> network;
  identity::Scopes scopes;
  std::optional<Duration> expires_in;
  bool service = false;
};
BOOST_DESCRIBE_STRUCT(TokenRequest, (), (name, e2b, network, scopes, expires_in, service))

struct LoginCode {
  std::string code;
  Time expires_at;
};
BOOST_DESCRIBE_STRUCT(LoginCode, (), (code, expires_at))

struct LoginRequest {
  std::string code;
  std::string name = "login";
};
BOOST_DESCRIBE_STRUCT(LoginRequest, (), (code, name))

identity::TokenTerms terms_of(const TokenRequest& request) {
  if (!request.e2b && request.network) fail(ErrorKind::invalid, "only a key for E2B's API has a network level");
  if (request.expires_in == 0s) fail(ErrorKind::invalid, "expires_in must be more than 0; leave it out for no end");
  identity::TokenTerms terms{.name = request.name, .scopes = request.scopes, .service = request.service};
  if (request.e2b) terms.network = to_string(gateway::parse_level(request.network.value_or("public")));
  if (request.expires_in) terms.expires_at = now() + *request.expires_in;
  return terms;
}

Route& of_any_user(Route& route) {
  return route.query("user", "For an administrator: whose, if not their own.");
}

}  // namespace

void add_token_routes(Router& router, identity::Accounts& accounts) {
  of_any_user(router.add("POST", "/tokens", "Make a token; it is shown this once"))
      .takes<TokenRequest>()
      .reply(
          [&](Call& call) -> Task<identity::NewToken> {
            if (call.caller.device) fail(ErrorKind::forbidden, "a device cannot make tokens; use `roost token create`");
            refuse_end_users(call);
            const auto request = co_await call.body<TokenRequest>();
            co_return co_await accounts.create_token(call.caller, call.subject(), terms_of(request));
          },
          201);

  of_any_user(paged(router.add("GET", "/tokens", "List tokens, newest first")))
      .reply([&](Call& call) -> Task<store::Page<identity::TokenInfo>> {
        co_return make_page(call, co_await accounts.list_tokens(call.subject()));
      });

  of_any_user(router.add("DELETE", "/tokens/{id}", "Revoke a token; its open streams end"))
      .reply([&](Call& call) -> Task<Nothing> {
        co_await accounts.revoke_token(call.caller, call.subject(), call.id<TokenId>());
        co_return Nothing{};
      });

  router
      .add("POST", "/login-codes", "Make a code for `roost login`; a device's gives a token that goes with the device")
      .reply(
          [&](Call& call) -> Task<LoginCode> {
            refuse_end_users(call);
            const auto until = now() + login_code_lifetime;
            co_return LoginCode{co_await accounts.make_login_code(call.caller, until), until};
          },
          201);

  router.add("POST", "/logins", "Trade such a code, or an invitation's, for a token")
      .checks_its_own_secret()
      .takes<LoginRequest>()
      .reply(
          [&](Call& call) -> Task<identity::NewToken> {
            const auto request = co_await call.body<LoginRequest>();
            co_return co_await accounts.log_in(request.code, request.name);
          },
          201);
}

}  // namespace roost::api
