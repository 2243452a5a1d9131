#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "base/async.hpp"

namespace roost::guest {

/// Reaps every child of init, and keeps the status of those that someone asked about.
class Reaper {
 public:
  Task<> run();

  /// Call it before the loop next runs, or the status may be gone. The task gives what waitpid() reported.
  Task<int> watch(pid_t pid);

 private:
  Task<int> status_of(pid_t pid);

  std::map<pid_t, std::optional<int>> watched_;
  Condition reaped_;
};

}  // namespace roost::guest
