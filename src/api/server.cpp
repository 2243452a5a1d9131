#include "api/routes.hpp"

namespace roost::api {

void add_server_routes(Router& router, const ServerAddress& address,
                       const std::function<machine::IsolationReport()>& isolation, const machine::Machines& machines,
                       const std::function<void()>& shut_down) {
  router.add("GET", "/server", "The isolation in force and why, and the host's room")
      .reply([&, isolation](Call& /*call*/) -> Task<ServerStatus> {
        co_return ServerStatus{address, isolation(), version(), machines.hosts().report(), machines.spares()};
      });

  router.add("POST", "/server/shutdown", "Put the machines to sleep, then stop the server")
      .for_administrators()
      .gives("application/json", schema_of<ServerAddress>())
      .handle([&address, &machines, shut_down](Call& /*call*/) -> Task<http::Response> {
        if (machines.hosts().is_fleet()) fail(ErrorKind::conflict, "Nomad runs this fleet; stop its jobs there");
        shut_down();
        co_return http::json_response(to_json(address));
      });
}

}  // namespace roost::api
