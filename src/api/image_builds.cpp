#include "api/project_routes.hpp"

namespace roost::api {

void add_build_routes(Router&, project::ImageBuilds&) {}

}  // namespace roost::api
