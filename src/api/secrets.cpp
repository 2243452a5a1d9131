#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {

void add_secret_routes(Router& router, gateway::Gateway& gateway) {
  using identity::SecretInfo;

  paged(router.add("GET", "/secrets", "List secrets, newest first; no route gives a value"))
      .reply([&](Call& call) -> Task<store::Page<SecretInfo>> {
        std::vector<SecretInfo> secrets;
        for (const auto& secret : gateway.credentials().secrets().of(call.caller.user)) {
          if (!secret->info.is_model_key()) secrets.push_back(secret->info);
        }
        co_return make_page(call, std::move(secrets));
      });

  router.add("PUT", "/secrets/{name}", "Set or rotate a secret; with no hosts, it keeps those that it has")
      .takes<gateway::SecretRequest>()
      .reply([&](Call& call) -> Task<SecretInfo> {
        co_return co_await gateway.credentials().set(call.caller, call.path.at("name"),
                                                     co_await call.body<gateway::SecretRequest>());
      });

  router
      .add("PUT", "/secrets/{name}/aws",
           "Set a secret that is an AWS role, of which machines get short-lived credentials")
      .takes<gateway::AwsRole>()
      .reply([&](Call& call) -> Task<SecretInfo> {
        co_return co_await gateway.aws_roles().add(call.caller, call.path.at("name"),
                                                   co_await call.body<gateway::AwsRole>());
      });

  router.add("DELETE", "/secrets/{name}", "Revoke a secret").reply([&](Call& call) -> Task<Nothing> {
    co_await gateway.credentials().remove(call.caller.user, call.path.at("name"));
    co_return Nothing{};
  });

  router.add("POST", "/authorizations", "Begin an OAuth 2 flow, whose tokens become a secret")
      .takes<gateway::AuthorizationRequest>()
      .reply(
          [&](Call& call) -> Task<gateway::Authorization> {
            co_return co_await gateway.authorizations().begin(call.caller,
                                                              co_await call.body<gateway::AuthorizationRequest>());
          },
          201);

  router.add("POST", "/authorizations/{id}", "Hand over what came to the redirect URI, or poll a device flow")
      .takes<gateway::Callback>()
      .reply([&](Call& call) -> Task<gateway::Authorization> {
        co_return co_await gateway.authorizations().advance(call.caller.user, call.id<AuthorizationId>(),
                                                            co_await call.body<gateway::Callback>());
      });
}

}  // namespace roost::api
