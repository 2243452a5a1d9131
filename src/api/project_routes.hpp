#pragma once

#include "api/routes.hpp"

namespace roost::project {
class GitHub;
class ImageBuilds;
class Projects;
}  // namespace roost::project

namespace roost::session {
class PullRequests;
}

namespace roost::api {

class Previews;

struct ForkRequest {
  std::optional<CheckpointId> checkpoint;  ///< Without it, the machine as it is now.
};
BOOST_DESCRIBE_STRUCT(ForkRequest, (), (checkpoint))

void add_build_routes(Router& router, project::ImageBuilds& builds);
void add_checkpoint_routes(Router& router, machine::Machines& machines, gateway::Policies& policies);
void add_project_routes(Router& router, project::Projects& projects);
void add_github_routes(Router& router, project::GitHub& github);
void add_change_routes(Router& router, session::Sessions& sessions, session::PullRequests& pull_requests);
void add_remote_routes(Router& router, session::Sessions& sessions, machine::Machines& machines);
void add_preview_routes(Router& router, Previews& previews);
void add_desktop_routes(Router& router, machine::Machines& machines);

}  // namespace roost::api
