#include "api/memory_routes.hpp"

namespace roost::api {

void add_timeline_routes(Router&, memory::Timeline&) {}

}  // namespace roost::api
