#include "api/routes.hpp"

namespace roost::api {

using fleet::WorkerInfo;

void add_worker_routes(Router& router, fleet::Workers* workers, const machine::Machines& machines) {
  const auto list = [workers, &machines] {
    return workers != nullptr ? workers->list(machines) : std::vector<WorkerInfo>();
  };
  router.add("GET", "/workers", "List a fleet's workers")
      .for_administrators()
      .reply([list](Call& /*call*/) -> Task<store::Page<WorkerInfo>> { co_return store::Page<WorkerInfo>{list()}; });

  const auto add_action = [&](const std::string& verb, const char* summary, bool is_draining) {
    router.add("POST", "/workers/{name}/" + verb, summary)
        .for_administrators()
        .reply([workers, list, is_draining](Call& call) -> Task<WorkerInfo> {
          if (workers == nullptr) fail(ErrorKind::not_found, "this server is not a fleet's, and has no workers");
          const auto& name = call.path.at("name");
          co_await workers->set_draining(name, is_draining);
          const auto all = list();
          const auto found = std::ranges::find(all, name, &WorkerInfo::name);
          co_return found != all.end() ? *found : WorkerInfo{name};
        });
  };
  add_action("drain", "Begin to move a worker's machines away, and give it no others", true);
  add_action("resume", "Let a drained worker take machines again", false);
}

}  // namespace roost::api
