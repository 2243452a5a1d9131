#include "api/paging.hpp"
#include "api/team_routes.hpp"

namespace roost::api {
namespace {

using identity::User;

struct EndUserRequest {
  std::optional<usage::Budget> budget;  ///< Without it, theirs stays as it is.
};
BOOST_DESCRIBE_STRUCT(EndUserRequest, (), (budget))

const UserId& service_of(const Call& call) {
  if (call.caller.is_service) return call.caller.user;
  fail(ErrorKind::forbidden,
       "that takes a service's token, with no Roost-User; `roost token create --service` makes one");
}

}  // namespace

void add_end_user_routes(Router& router, const Team& team) {
  auto& users = team.services.users;

  router.add("PUT", "/end-users/{outside_id}", "Make an end user unless there is one, and perhaps set their budget")
      .for_services()
      .takes<EndUserRequest>()
      .reply([&](Call& call) -> Task<User> {
        const auto& service = service_of(call);
        const auto request = co_await call.body<EndUserRequest>();
        if (request.budget) request.budget->validate();
        auto user = co_await users.add_end_user(service, call.path.at("outside_id"));
        // A repeat leaves open questions as they are, and what approvals have added.
        const auto present = team.services.budgets.status(user.id);
        if (request.budget && (present.is_default || encode(present.budget) != encode(*request.budget)))
          co_await team.services.budgets.set(service, user.id, request.budget);
        co_return user;
      });

  paged(router.add("GET", "/end-users", "List the service's end users, newest first"))
      .for_services()
      .reply([&](Call& call) -> Task<store::Page<User>> {
        co_return make_page(call, co_await users.list(service_of(call), start_of_page(call), call.limit() + 1));
      });

  router.add("GET", "/end-users/{outside_id}", "Describe an end user").for_services().reply([&](Call& call) {
    return users.end_user(service_of(call), call.path.at("outside_id"));
  });

  router.add("DELETE", "/end-users/{outside_id}", "Remove an end user, and all that is theirs")
      .for_services()
      .reply([&](Call& call) -> Task<Nothing> {
        const auto user = co_await users.end_user(service_of(call), call.path.at("outside_id"));
        co_await team.removals.remove(call.caller.user, user.id);
        co_return Nothing{};
      });
}

}  // namespace roost::api
