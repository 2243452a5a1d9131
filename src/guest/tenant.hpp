#pragma once

#include "boot.hpp"
#include "cgroup.hpp"
#include "platform_layer.hpp"
#include "wire/messages.hpp"

namespace roost::guest {

/// The world of the machine's user: namespaces in which it is root, and limits that it cannot lift. Its ids mean
/// nothing outside them, so it has no power over init, the channel, the raw disks or the kernel's settings.
class Tenant {
 public:
  /// Makes all that needs no identity, so that a template holds it ready. Init joins its network.
  explicit Tenant(const Platform& platform);

  void attach(const wire::Attach& request);

  /// As wire::Rebirth.
  void reattach(const wire::Attach& request);
  bool is_attached() const { return static_cast<bool>(disk_); }

  /// The tenant's first process. When it ends, all of the tenant's processes do.
  pid_t keeper() const { return keeper_; }

  /// From now on, fork() joins the namespaces of this process: the keeper, or the tenant's own init.
  void follow(pid_t leader);

  /// Whether the base image asks for what Docker needs, by having /etc/roost/containers.
  bool runs_containers() const { return runs_containers_; }
  uid_t root() const { return root_; }
  const Cgroup& cgroup() const { return cgroup_; }

  /// A group with a limit on processes that leaves room for other commands.
  Cgroup make_command_group(const CommandId& id) const;
  Cgroup make_init_group() const;
  const Cgroup& helper_group() const { return helpers_; }

  /// When memory runs out, the kernel takes commands first, then the tenant's init, and never roost-init.
  enum class Rank { init, command };

  /// Like fork(). The child is in `group` and in all of the tenant's namespaces, and must go on to become_user().
  pid_t fork(const Cgroup& group, Rank rank = Rank::command) const;

  /// The master side of a new terminal in the tenant's /dev/pts.
  static Fd open_terminal();

  void sync() const;

  /// As wire::SyncMemory.
  std::int64_t sync_memory() const;
  bool is_disk_nearly_full() const;
  wire::Metrics metrics() const;

 private:
  void start_keeper(bool writable_sys);
  void flush(const Fd& file_system, std::string_view name) const;

  uid_t root_;
  Fd id_map_;
  PlatformLayer layer_;
  Cgroup cgroup_;
  Cgroup helpers_;
  pid_t keeper_ = 0;
  Fd keeper_handle_;
  Fd keeper_socket_;
  pid_t leader_ = 0;
  Fd leader_handle_;
  Fd disk_;
  Fd memory_;
  std::vector<std::string> volumes_;
  std::int64_t memory_writes_at_mount_ = 0;
  int processes_ = 0;
  bool runs_containers_ = false;
  mutable std::map<int, int> write_errors_;  ///< By the file system's descriptor.
};

}  // namespace roost::guest
