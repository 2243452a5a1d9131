#include "project/github/github.hpp"

namespace roost::project {

store::Schema GitHub::schema() {
  return {"github", {}};
}
Task<> GitHub::run() {
  co_return;
}
Task<gateway::Repository> GitHub::complete(UserId /*owner*/, gateway::Repository repository) {
  co_return repository;
}

}  // namespace roost::project
