#include "api/team_routes.hpp"

namespace roost::api {

void add_budget_routes(Router& router, const Team& team) {
  using enum Route::Recording;
  using usage::Budget;
  using usage::BudgetStatus;
  auto& budgets = team.services.budgets;

  router.add("GET", "/budget", "Give the caller's limits, what they have used of each, and what is held")
      .reply([&](Call& call) { return team.quotas.status(call.caller.user); });

  router.add("GET", "/users/{id}/budget", "Give the same for a user")
      .for_administrators()
      .reply([&](Call& call) -> Task<BudgetStatus> {
        const auto user = co_await team.services.users.get(call.id<UserId>());
        co_return co_await team.quotas.status(user.id);
      });

  router.add("PUT", "/users/{id}/budget", "Replace a user's limits; one that is left out is none")
      .for_administrators(by_handler)
      .takes<Budget>()
      .reply([&](Call& call) -> Task<BudgetStatus> {
        const auto budget = co_await call.body<Budget>();
        co_await budgets.set(call.caller.user, call.id<UserId>(), budget);
        co_return co_await team.quotas.status(call.id<UserId>());
      });

  router.add("DELETE", "/users/{id}/budget", "Give a user the default again")
      .for_administrators(by_handler)
      .reply([&](Call& call) -> Task<BudgetStatus> {
        co_await budgets.set(call.caller.user, call.id<UserId>(), std::nullopt);
        co_return co_await team.quotas.status(call.id<UserId>());
      });

  router.add("GET", "/default-budget", "Give the limits of each user who has none of their own")
      .for_administrators()
      .reply([&](Call& /*call*/) -> Task<Budget> { co_return budgets.status(identity::installation()).budget; });

  router.add("PUT", "/default-budget", "Replace them")
      .for_administrators(by_handler)
      .takes<Budget>()
      .reply([&](Call& call) -> Task<Budget> {
        const auto budget = co_await call.body<Budget>();
        co_await budgets.set(call.caller.user, identity::installation(), budget);
        co_return budget;
      });
}

}  // namespace roost::api
