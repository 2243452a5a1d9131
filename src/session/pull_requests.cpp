#include "session/pull_requests.hpp"

namespace roost::session {

store::Schema PullRequests::schema() {
  return {"pull_requests", {}};
}
Task<> PullRequests::run() {
  co_return;
}

}  // namespace roost::session
