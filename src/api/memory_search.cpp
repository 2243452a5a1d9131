#include "api/memory_routes.hpp"

namespace roost::api {

void add_search_routes(Router&, memory::Search&) {}

Task<std::string> answer_memory_query(const memory::Memory&, UserId, memory::Folders, http::Request&) {
  co_return "";
}

}  // namespace roost::api
