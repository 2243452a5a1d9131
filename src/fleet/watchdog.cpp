#include "fleet/watchdog.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/log.hpp"
#include "fleet/tenure.hpp"

namespace roost::fleet {
namespace {

std::vector<std::string> alive(const machine::Crew& crew) {
  auto folders = crew.machines();
  std::erase_if(folders, [&](const std::string& folder) { return !crew.holdings(folder).is_alive; });
  return folders;
}

/// With version 1 of cgroups, a scheduler ends a task by these groups, and a container is in neither.
void leave_the_workers_groups() {
  for (const char* group : {"/sys/fs/cgroup/freezer/cgroup.procs", "/sys/fs/cgroup/cpuset/cgroup.procs"}) {
    if (const Fd file(::open(group, O_WRONLY | O_CLOEXEC)); file) std::ignore = ::write(file.get(), "0", 1);
  }
}

}  // namespace

Task<int> end_all_machines(const machine::Crew& crew) {
  const auto folders = alive(crew);
  Scope tasks;
  for (const auto& folder : folders) tasks.spawn(crew.destroy(folder));
  co_await finally(tasks.join(), tasks.close());
  co_return static_cast<int>(folders.size());
}

Task<> run_watchdog(const machine::Crew& crew, fs::path tenure_file, fs::path worker_lock) {
  leave_the_workers_groups();
  for (int round = 0;; ++round, co_await sleep_for(100ms)) {
    // Twice, in case it was being written.
    if (!Tenure::read(tenure_file).is_valid() && !Tenure::read(tenure_file).is_valid()) {
      if (const int count = co_await end_all_machines(crew); count > 0)
        log::warn("the worker's lease has run out, so its {} machines were ended", count);
    }
    if (round % 10 == 0 && !is_locked(worker_lock) && alive(crew).empty()) co_return;
  }
}

}  // namespace roost::fleet
