#pragma once

// One function, in one file, for each resource. What they are given must outlive the router.

#include "api/router.hpp"
#include "fleet/workers.hpp"
#include "session/sessions.hpp"

namespace roost::api {

struct ServerAddress {
  std::string url;
  int pid = 0;
};
BOOST_DESCRIBE_STRUCT(ServerAddress, (), (url, pid))

struct ServerStatus : ServerAddress, machine::IsolationReport {
  std::string version;
  machine::CapacityReport capacity;
  int spares = 0;  ///< Machines that were started ahead, and wait.
};
BOOST_DESCRIBE_STRUCT(ServerStatus, (ServerAddress, machine::IsolationReport), (version, capacity, spares))

struct EgressInfo {
  std::string level;
  image::Registries registries;
};
BOOST_DESCRIBE_STRUCT(EgressInfo, (), (level, registries))

std::string version();

void add_server_routes(Router& router, const ServerAddress& address,
                       const std::function<machine::IsolationReport()>& isolation, const machine::Machines& machines,
                       const std::function<void()>& shut_down);

/// `workers` is null unless the server is a fleet's.
void add_worker_routes(Router& router, fleet::Workers* workers, const machine::Machines& machines);
void add_session_routes(Router& router, session::Sessions& sessions);
void add_attachment_routes(Router& router, session::Sessions& sessions);
void add_event_routes(Router& router, session::Sessions& sessions, session::EventLog& log);
void add_machine_routes(Router& router, machine::Machines& machines);
void add_command_routes(Router& router, machine::Machines& machines);
void add_file_routes(Router& router, machine::Machines& machines);
void add_image_routes(Router& router, const image::ImageStore& images, image::Volumes& volumes,
                      const machine::Machines& machines);
void add_token_routes(Router& router, identity::Accounts& accounts);
void add_egress_routes(Router& router, gateway::Gateway& gateway, const machine::Machines& machines);
void add_secret_routes(Router& router, gateway::Gateway& gateway);
void add_approval_routes(Router& router, approval::Approvals& approvals);
void add_audit_routes(Router& router, identity::AuditLog& audit);

/// Describes the routes that the router has when it is asked.
void add_openapi_route(Router& router);

/// The caller's machine that the path names.
std::shared_ptr<machine::Machine> machine_of(const Call& call, const machine::Machines& machines);

}  // namespace roost::api
