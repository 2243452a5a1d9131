#include "api/app_routes.hpp"
#include "api/paging.hpp"

namespace roost::api {
namespace {

struct Lease {
  Duration lease;  ///< How long it counts unless it is said again.
};
BOOST_DESCRIBE_STRUCT(Lease, (), (lease))

}  // namespace

void add_notification_routes(Router& router, notify::Notifier& notifier, session::Sessions& sessions) {
  using notify::TargetInfo;
  const std::string targets = "/notification-targets";

  router.add("POST", targets, "Have notifications sent to a Web Push subscription or an ntfy topic")
      .takes<notify::TargetRequest>()
      .reply(
          [&](Call& call) -> Task<TargetInfo> {
            co_return co_await notifier.add(call.caller, co_await call.body<notify::TargetRequest>());
          },
          201);

  paged(router.add("GET", targets, "List them, newest first; no route gives an address"))
      .reply([&](Call& call) -> Task<store::Page<TargetInfo>> {
        co_return make_page(call, co_await notifier.list(call.caller.user));
      });

  router.add("POST", targets + "/{id}/test", "Send one now").reply([&](Call& call) -> Task<Nothing> {
    co_await notifier.test(call.caller.user, call.id<TargetId>());
    co_return Nothing{};
  });

  router.add("DELETE", targets + "/{id}", "Remove one").reply([&](Call& call) -> Task<Nothing> {
    co_await notifier.remove(call.caller.user, call.id<TargetId>());
    co_return Nothing{};
  });

  router.add("POST", "/sessions/{id}/presence", "Say that a person is looking at a session, so its notifications wait")
      .takes<notify::Sighting>()
      .reply([&](Call& call) -> Task<Lease> {
        const auto sighting = co_await call.body<notify::Sighting>();
        const auto session = co_await sessions.get(call.caller.user, call.id<SessionId>());
        co_return Lease{co_await notifier.note(session.id, sighting)};
      });
}

}  // namespace roost::api
