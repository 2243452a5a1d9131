#pragma once

// As routes.hpp, for what a team or a product needs: users, costs, budgets, and copies of what is stored.

#include "api/router.hpp"
#include "governance/quotas.hpp"
#include "governance/removal.hpp"
#include "notify/callbacks.hpp"

namespace roost::api {

/// Two ways in, each good once.
struct UserInvitation {
  std::string link;  ///< For a browser.
  std::string url;   ///< These two are for `roost login`.
  std::string code;
  Time expires_at;
  std::optional<std::string> warning;
};
BOOST_DESCRIBE_STRUCT(UserInvitation, (), (link, url, code, expires_at, warning))

struct Team {
  const governance::Services& services;
  identity::Accounts& accounts;
  identity::Devices& devices;
  governance::Metering& metering;
  governance::Quotas& quotas;
  governance::Removals& removals;
  const Site& site;
};

void add_user_routes(Router& router, const Team& team);
void add_end_user_routes(Router& router, const Team& team);
void add_budget_routes(Router& router, const Team& team);
void add_cost_routes(Router& router, const Team& team);
void add_backup_routes(Router& router, const Team& team);
void add_inspection_route(Router& router, const Team& team);
void add_callback_routes(Router& router, notify::Callbacks& callbacks);

}  // namespace roost::api
