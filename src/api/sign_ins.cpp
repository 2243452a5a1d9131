#include "api/app_routes.hpp"

namespace roost::api {
namespace {

struct Provider {
  std::optional<std::string> host;
};
BOOST_DESCRIBE_STRUCT(Provider, (), (host))

struct ProviderAnswer {
  std::string ticket;
  std::string state;
  std::string code;
  std::string name = "A browser";
};
BOOST_DESCRIBE_STRUCT(ProviderAnswer, (), (ticket, state, code, name))

}  // namespace

void add_sign_in_routes(Router& router, identity::OpenId& openid, identity::Devices& devices, const Site& site) {
  router.add("GET", "/sign-ins/provider", "Say through which OpenID Connect provider people sign in, if any")
      .checks_its_own_secret()
      .reply([&](Call& /*call*/) -> Task<Provider> { co_return Provider{openid.provider()}; });

  router.add("POST", "/sign-ins", "Begin a sign-in").checks_its_own_secret().reply([&](Call& call) {
    site.require_own_page(call.request.head());
    return openid.begin();
  });

  auto& finish = router.add("POST", "/sign-ins/answer", "Hand over the provider's answer, and get a device's cookie");
  finish.status = 201;
  finish.checks_its_own_secret()
      .takes<ProviderAnswer>()
      .gives("application/json", schema_of<identity::DeviceInfo>())
      .handle([&](Call& call) -> Task<http::Response> {
        site.require_own_page(call.request.head());
        const auto answer = co_await call.body<ProviderAnswer>();
        const auto user = co_await openid.finish(answer.ticket, answer.state, answer.code);
        const auto device = co_await devices.admit(user.id, answer.name, now() + openid.sign_in_time());
        co_return welcome(site, call.request.head(), device);
      });
}

}  // namespace roost::api
