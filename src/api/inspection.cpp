#include "governance/inspection.hpp"

#include "api/routes.hpp"
#include "api/team_routes.hpp"

namespace roost::api {

void add_inspection_route(Router& router, const Team& team) {
  router
      .add("GET", "/machines/{id}/inspection",
           "Say what persists of a machine, where it runs, who controls it, where its memory is, and how it has woken")
      .reply([&](Call& call) {
        return governance::inspect(team.services, team.metering, machine_of(call, team.services.machines));
      });
}

}  // namespace roost::api
