#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace roost::guest {

/// A group of processes, with limits. It lives in the cgroup v2 tree, and also in the v1 trees for `pids` and `memory`
/// when a container's host keeps those controllers there.
class Cgroup {
 public:
  /// Mounts the trees, and steps init aside so that children can have limits.
  static Cgroup mount_root();

  /// Only the tenant's group counts memory: a memory cgroup for each command would be slow to make and to free.
  enum class Memory { own, parents };
  Cgroup make_child(const std::string& name, Memory memory) const;

  /// Lets `owner` make groups below this one. The limits stay ours.
  void delegate(uid_t owner) const;
  void limit_processes_of_children() const;

  /// Like fork(), but the child is born in this group.
  pid_t fork(std::uint64_t clone_flags = 0) const;
  void take(pid_t pid) const;

  void limit_memory(Bytes limit) const;
  void limit_processes(int limit) const;
  Bytes memory_used() const;
  Bytes memory_cached() const;
  std::int64_t memory_kills() const;
  bool hit_process_limit() const;
  std::int64_t cpu_microseconds() const;

  std::vector<pid_t> members() const;
  bool is_populated() const;
  void set_frozen(bool frozen) const;
  bool is_frozen() const;
  void kill() const;

  /// Returns false while it has members.
  bool remove() const;

 private:
  fs::path unified_;
  std::optional<fs::path> pids_v1_;
  std::optional<fs::path> memory_v1_;
};

}  // namespace roost::guest
