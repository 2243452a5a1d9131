#include "memory/timeline/timeline.hpp"

namespace roost::memory {

store::Schema Timeline::schema() {
  return {"timeline", {}};
}
Timeline::Timeline(const Parts& parts) : parts_(parts) {}
Task<> Timeline::run() {
  co_return;
}
Task<> Timeline::flush(UserId) {
  co_return;
}

}  // namespace roost::memory
