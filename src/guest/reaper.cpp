#include "reaper.hpp"

#include <sys/wait.h>

namespace roost::guest {

Task<> Reaper::run() {
  SignalWatcher children({SIGCHLD});
  while (true) {
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (const auto found = watched_.find(pid); found != watched_.end()) found->second = status;
    }
    reaped_.notify();
    co_await children.next();
  }
}

Task<int> Reaper::watch(pid_t pid) {
  watched_[pid].reset();
  return status_of(pid);
}

Task<int> Reaper::status_of(pid_t pid) {
  while (!watched_.at(pid)) co_await reaped_.wait();
  co_return watched_.extract(pid).mapped().value();
}

}  // namespace roost::guest
