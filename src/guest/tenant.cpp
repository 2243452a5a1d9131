#include "tenant.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/file.hpp"
#include "keeper.hpp"
#include "mounts.hpp"

namespace roost::guest {
namespace {

constexpr int joined_namespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP;

void map_ids(pid_t pid, const std::string& map) {
  for (const char* file : {"uid_map", "gid_map"}) write_file(fmt::format("/proc/{}/{}", pid, file), map);
}

/// A user namespace that only describes the shift of the drives' ids. It has one more id than the tenant's, for the
/// files that the overlay makes on its own behalf.
Fd make_id_map(uid_t root) {
  const pid_t pid = check(clone_process(CLONE_NEWUSER, -1), "make a user namespace");
  if (pid == 0) {
    while (true) ::pause();
  }
  map_ids(pid, fmt::format("0 {} 65536\n65536 0 1\n", root));
  auto map = Fd::open(fmt::format("/proc/{}/ns/user", pid), O_RDONLY);
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
  return map;
}

Fd hold(pid_t pid) {
  return Fd(static_cast<int>(check(::syscall(SYS_pidfd_open, pid, 0), "hold the tenant")));
}

std::int64_t sectors_written(const Fd& file_system) {
  struct stat status{};
  check(::fstat(file_system.get(), &status), "inspect /memory");
  const auto figures =
      split(read_file(fmt::format("/sys/dev/block/{}:{}/stat", major(status.st_dev), minor(status.st_dev))), ' ');
  return parse_count(figures.at(6)).value_or(0);
}

}  // namespace

Tenant::Tenant(const Platform& platform) : root_(platform.first_id), id_map_(make_id_map(root_)) {
  ::umask(0);
  mount_at("/stage", "tmpfs", "tmpfs", 0, "mode=755");
  stage_shared_mounts(id_map_, root_, platform.tenant_memory);
  layer_.prepare(root_);
  runs_containers_ = base_has("etc/roost/containers");
  if (platform.owns_kernel) {
    settle_container_modules(runs_containers_);
    prefetch_base();
  }

  cgroup_ = Cgroup::mount_root().make_child("tenant", Cgroup::Memory::own);
  cgroup_.limit_memory(platform.tenant_memory);
  cgroup_.delegate(root_);
  helpers_ = cgroup_.make_child("roost", Cgroup::Memory::parents);
  // A privileged container mounts /sys for writing. All in it but the tenant's own network stays the real root's.
  start_keeper(platform.owns_kernel && runs_containers_);
  ::umask(022);
}

void Tenant::start_keeper(bool writable_sys) {
  auto [ours, theirs] = make_socket_pair();
  // It is born in the tenant's own group, which thereby becomes the root of the tenant's cgroup namespace.
  keeper_ = cgroup_.fork(joined_namespaces | CLONE_NEWPID);
  if (keeper_ == 0) run_keeper(std::move(theirs), writable_sys);
  theirs.close();
  keeper_socket_ = std::move(ours);
  keeper_handle_ = hold(keeper_);

  map_ids(keeper_, fmt::format("0 {} 65536\n", root_));
  helpers_.take(keeper_);
  cgroup_.limit_processes_of_children();
  order_keeper(keeper_socket_, "");
  follow(keeper_);
  check(::setns(keeper_handle_.get(), CLONE_NEWNET), "join the tenant's network");
}

void Tenant::follow(pid_t leader) {
  leader_handle_ = hold(leader);
  leader_ = leader;
  check(::setns(leader_handle_.get(), CLONE_NEWPID), "put our children among the tenant's");
}

void Tenant::attach(const wire::Attach& request) {
  if (is_attached()) fail(ErrorKind::conflict, "the machine already has an identity");
  processes_ = request.processes;
  cgroup_.limit_processes(processes_);
  layer_.complete(request.provision);
  // A place to mount it that writes nothing to the machine's own disk.
  if (request.has_memory || request.expects_memory) ::mkdir((fs::path(platform_layer) / "memory").c_str(), 0755);
  auto disk = stage_machine_mounts(id_map_, root_, request.volumes);
  if (runs_containers_) stage_container_folders(root_);
  if (request.has_memory) {
    memory_ = stage_memory(id_map_);
    memory_writes_at_mount_ = sync_memory();
  }
  PlatformLayer::mend_tenants_bundle(request.provision.authorities);
  order_keeper(keeper_socket_, request.machine_id);
  keeper_socket_.close();
  volumes_ = request.volumes;
  disk_ = std::move(disk);
}

void Tenant::reattach(const wire::Attach& request) {
  processes_ = request.processes;
  cgroup_.limit_processes(processes_);
  std::vector<std::pair<fs::path, fs::path>> added;
  for (auto index = volumes_.size(); index < request.volumes.size(); ++index) {
    const auto& name = request.volumes[index];
    added.emplace_back(stage_volume(id_map_, static_cast<int>(index), name), fs::path("/opt/roost") / name);
  }
  volumes_ = request.volumes;
  if (request.has_memory && !memory_) {
    memory_ = stage_memory(id_map_);
    added.emplace_back(fs::path(handover) / "memory", "/memory");
  }
  memory_writes_at_mount_ += std::max<std::int64_t>(sync_memory(), 0);
  amend_root(keeper_handle_, added, request.machine_id);
  if (leader_ != keeper_) amend_root(leader_handle_, added, request.machine_id);
}

Cgroup Tenant::make_command_group(const CommandId& id) const {
  auto group = cgroup_.make_child(id.str(), Cgroup::Memory::parents);
  group.limit_processes(processes_ - processes_ / 8);
  return group;
}

Cgroup Tenant::make_init_group() const {
  // The name is the one that systemd moves itself to.
  auto group = cgroup_.make_child("init.scope", Cgroup::Memory::parents);
  group.limit_processes(processes_ - processes_ / 8);
  group.delegate(root_);
  return group;
}

pid_t Tenant::fork(const Cgroup& group, Rank rank) const {
  if (!is_attached()) fail(ErrorKind::conflict, "the machine has no disk yet");
  const pid_t pid = group.fork();
  if (pid > 0) return pid;

  reset_signals();
  const Fd score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  std::ignore = ::dprintf(score.get(), rank == Rank::command ? "500" : "0");
  if (::setns(leader_handle_.get(), joined_namespaces) < 0) ::_exit(126);
  return 0;
}

Fd Tenant::open_terminal() {
  return Fd::open("/stage/terminals/ptmx", O_RDWR | O_NOCTTY);
}

/// The kernel drops what it could not write, and says so once. The host may never hear that, and ask again.
void Tenant::flush(const Fd& file_system, std::string_view name) const {
  auto& error = write_errors_[file_system.get()];
  if (::syncfs(file_system.get()) < 0 && error == 0) error = errno;
  if (error != 0) throw system_error(error, fmt::format("write {}", name));
}

void Tenant::sync() const {
  if (is_attached()) flush(disk_, "the machine's disk");
  if (memory_) flush(memory_, "/memory");
}

std::int64_t Tenant::sync_memory() const {
  if (!memory_) return -1;
  flush(memory_, "/memory");
  return sectors_written(memory_) - memory_writes_at_mount_;
}

bool Tenant::is_disk_nearly_full() const {
  // A write is refused a little before the end, since ext4 holds blocks back for its own tables.
  struct statvfs status{};
  return ::fstatvfs(disk_.get(), &status) == 0 &&
         (status.f_bavail * status.f_frsize < (4 << 20) || status.f_favail == 0);
}

wire::Metrics Tenant::metrics() const {
  struct statvfs disk{};
  check(::fstatvfs(disk_.get(), &disk), "inspect the machine's disk");
  const auto size_of = [&](fsblkcnt_t blocks) { return Bytes{static_cast<std::int64_t>(blocks * disk.f_frsize)}; };
  const auto cached = cgroup_.memory_cached();
  return {{cgroup_.cpu_microseconds()},
          std::max(cgroup_.memory_used() - cached, Bytes{}),
          cached,
          size_of(disk.f_blocks - disk.f_bfree),
          size_of(disk.f_blocks)};
}

}  // namespace roost::guest
