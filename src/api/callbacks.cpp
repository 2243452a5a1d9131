#include "api/paging.hpp"
#include "api/team_routes.hpp"

namespace roost::api {
namespace {

using notify::CallbackInfo;

struct NewCallback : CallbackInfo {
  std::string secret;  ///< Shown this once.
};
BOOST_DESCRIBE_STRUCT(NewCallback, (CallbackInfo), (secret))

}  // namespace

void add_callback_routes(Router& router, notify::Callbacks& callbacks) {
  router.add("POST", "/callbacks", "Have replies and approvals posted to a backend, as signed webhooks")
      .for_services()
      .takes<notify::CallbackRequest>()
      .reply(
          [&](Call& call) -> Task<NewCallback> {
            refuse_devices(call, "add callbacks");
            const auto request = co_await call.body<notify::CallbackRequest>();
            const auto made = co_await callbacks.add(call.caller, request);
            co_return NewCallback{made, callbacks.secret_of(made.id)};
          },
          201);

  paged(router.add("GET", "/callbacks", "List callbacks, newest first, with what waits for each"))
      .for_services()
      .reply([&](Call& call) -> Task<store::Page<CallbackInfo>> {
        co_return make_page(call, co_await callbacks.list(call.caller.user));
      });

  router.add("DELETE", "/callbacks/{id}", "Remove a callback, and what waits for it")
      .for_services()
      .reply([&](Call& call) -> Task<Nothing> {
        co_await callbacks.remove(call.caller.user, call.id<CallbackId>());
        co_return Nothing{};
      });
}

}  // namespace roost::api
