#include "api/previews.hpp"
#include "api/project_routes.hpp"

namespace roost::api {

store::Schema Previews::schema() {
  return {"previews", {}};
}
Task<> Previews::run() {
  co_return;
}
Task<std::optional<http::Response>> Previews::intercept(http::Request& /*request*/) {
  co_return std::nullopt;
}
void add_preview_routes(Router& /*router*/, Previews& /*previews*/) {}

}  // namespace roost::api
