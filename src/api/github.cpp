#include "api/project_routes.hpp"

namespace roost::api {

void add_github_routes(Router&, project::GitHub&) {}

}  // namespace roost::api
