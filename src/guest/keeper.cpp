#include "keeper.hpp"

#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "base/error.hpp"
#include "base/process.hpp"
#include "mounts.hpp"

namespace roost::guest {
namespace {

std::string read_line(const Fd& socket) {
  std::string line(1024, '\0');
  line.resize(read_some(socket.get(), line));
  if (!line.ends_with('\n')) fail(ErrorKind::internal, "the tenant's first process ended");
  line.pop_back();
  return line;
}

void become_tenant_root() {
  check(::setgroups(0, nullptr), "drop groups");
  check(::setresgid(0, 0, 0), "become the tenant's root");
  check(::setresuid(0, 0, 0), "become the tenant's root");
  ::prctl(PR_SET_DUMPABLE, 0);
}

void raise_loopback() {
  const Fd socket(check(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq interface{};
  std::string_view("lo").copy(interface.ifr_name, 2);
  interface.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  check(::ioctl(socket.get(), SIOCSIFFLAGS, &interface), "raise the loopback interface");
}

void prepare_namespaces(bool writable_sys) {
  become_tenant_root();
  check(::sethostname("roost", 5), "set the host name");
  raise_loopback();

  // A user namespace may mount these only while it can still see init's own.
  const fs::path staged = handover;
  constexpr auto flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  mount_at(staged / "proc", "proc", "proc", flags);
  mount_at(staged / "sys", "sysfs", "sysfs", flags | (writable_sys ? 0 : MS_RDONLY));
  // Read-only either way, which tells systemd that the devices are not its own.
  if (writable_sys) mount_at(staged / "sys", nullptr, nullptr, flags | MS_RDONLY | MS_REMOUNT | MS_BIND);
  mount_at(staged / "sys/fs/cgroup", "cgroup2", "cgroup2", flags);
}

using Trees = std::vector<std::pair<Fd, fs::path>>;

Fd take_tree(const fs::path& staged) {
  const auto flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE;
  return Fd(check(::open_tree(AT_FDCWD, staged.c_str(), flags), "take {}", staged.string()));
}

void attach_trees(const Trees& trees) {
  for (const auto& [tree, target] : trees) {
    const auto attach = [&] { return ::move_mount(tree.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH); };
    if (attach() == 0) continue;
    // A tenant that removed the folder, or put a file there, must still be able to start and mend it.
    std::error_code ignored;
    fs::create_directories(target, ignored);
    std::ignore = attach();
  }
}

/// Paths in the new root are resolved only after the pivot: the tenant may have made any of them a link.
void enter_root() {
  const fs::path staged = handover;
  Trees trees;
  for (const auto& [name, target] :
       std::initializer_list<std::pair<const char*, const char*>>{{"dev", "/dev"},
                                                                  {"proc", "/proc"},
                                                                  {"sys", "/sys"},
                                                                  {"run", "/run"},
                                                                  {"volumes", "/opt/roost"},
                                                                  {"memory", "/memory"},
                                                                  {"docker", "/var/lib/docker"},
                                                                  {"containerd", "/var/lib/containerd"}}) {
    if (::access((staged / name).c_str(), F_OK) == 0) trees.emplace_back(take_tree(staged / name), target);
  }

  check(::chdir((staged / "root").c_str()), "enter the root");
  check(::syscall(SYS_pivot_root, ".", "."), "change the root");
  check(::umount2(".", MNT_DETACH), "drop init's mounts");
  check(::chdir("/"), "enter the root");
  attach_trees(trees);
}

void write_machine_id(const std::string& id) {
  // Without blocking, whatever the tenant put there; and a full disk must not stop the start.
  const auto line = id + "\n";
  const Fd file(::open("/etc/machine-id", O_RDWR | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0444));
  std::string present(line.size(), '\0');
  if (::pread(file.get(), present.data(), present.size(), 0) < 0 || present == line) return;
  std::ignore = ::pwrite(file.get(), line.data(), line.size(), 0);
}

}  // namespace

void run_keeper(Fd init, bool writable_sys) {
  reset_signals();
  // The kernel then reaps for us.
  std::signal(SIGCHLD, SIG_IGN);
  ::close_range(0, init.get() - 1, 0);
  ::close_range(init.get() + 1, ~0U, 0);
  try {
    read_line(init);
    prepare_namespaces(writable_sys);
    write_all(init.get(), "\n");

    const auto machine_id = read_line(init);
    ::umask(022);
    enter_root();
    write_machine_id(machine_id);
    write_all(init.get(), "\n");
  } catch (const std::exception& error) {
    std::ignore = ::dprintf(init.get(), "%s\n", error.what());
    ::_exit(1);
  }
  init.close();
  while (true) ::pause();
}

void amend_root(const Fd& leader_handle, const std::vector<std::pair<fs::path, fs::path>>& staged_and_targets,
                const std::string& machine_id) {
  Trees trees;
  for (const auto& [staged, target] : staged_and_targets) trees.emplace_back(take_tree(staged), target);
  const pid_t pid = check(clone_process(0, -1), "start a process");
  if (pid == 0) {
    try {
      check(::setns(leader_handle.get(), CLONE_NEWUSER | CLONE_NEWNS), "join the tenant");
      become_tenant_root();
      attach_trees(trees);
      write_machine_id(machine_id);
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  if (::waitpid(pid, &status, 0) < 0 || status != 0) fail(ErrorKind::internal, "cannot change the tenant's root");
}

void order_keeper(const Fd& keeper, std::string_view order) {
  write_all(keeper.get(), std::string(order) + "\n");
  if (const auto problem = read_line(keeper); !problem.empty()) throw Error(ErrorKind::internal, problem);
}

}  // namespace roost::guest
