#include "memory/search/search.hpp"

namespace roost::memory {

store::Schema Search::schema() {
  return {"search", {}};
}
Search::Search(const Parts& parts) : parts_(parts) {}
Task<> Search::run() {
  co_return;
}

}  // namespace roost::memory
