#include "project/images/builds.hpp"

namespace roost::project {

store::Schema ImageBuilds::schema() {
  return {"builds", {}};
}
Task<> ImageBuilds::run() {
  co_return;
}

}  // namespace roost::project
