#include "api/project_routes.hpp"

namespace roost::api {

void add_remote_routes(Router&, session::Sessions&, machine::Machines&) {}

}  // namespace roost::api
