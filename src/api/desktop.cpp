#include "api/project_routes.hpp"

namespace roost::api {

void add_desktop_routes(Router&, machine::Machines&) {}

}  // namespace roost::api
