#include "tenant_init.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "account.hpp"
#include "base/log.hpp"
#include "base/stream.hpp"
#include "mounts.hpp"

namespace roost::guest {
namespace {

constexpr const char* program = "/etc/roost/init";
constexpr const char* output = "/run/init.log";
constexpr int readiness_descriptor = 3;
constexpr Duration start_patience = 60s;
constexpr Duration stop_patience = 45s;

bool is_present() {
  struct stat status{};
  return ::lstat((fs::path(handover) / "root" += program).c_str(), &status) == 0;
}

void arrange_descriptors(const Fd& readiness) {
  ::dup2(readiness.get(), readiness_descriptor);
  const auto input = Fd::open("/dev/null", O_RDONLY);
  const auto log = Fd::open(output, O_WRONLY | O_CREAT | O_APPEND, 0644);
  ::dup2(input.get(), 0);
  ::dup2(log.get(), 1);
  ::dup2(log.get(), 2);
  ::close_range(readiness_descriptor + 1, ~0U, CLOSE_RANGE_CLOEXEC);
}

[[noreturn]] void execute(const Fd& readiness) {
  try {
    arrange_descriptors(readiness);
    // It waits to be found, while it is still alone in its cgroup.
    std::string go(1, '\0');
    read_some(readiness_descriptor, go);
    ::setsid();
    mount_at("/proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
    mount_at("/", nullptr, nullptr, MS_REC | MS_SHARED);
    const Arguments environment{"container=roost", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"};
    check(::execve(program, c_strings({program}).data(), c_strings(environment).data()), "run {}", program);
  } catch (const std::exception& error) {
    ::dprintf(2, "roost: %s\n", error.what());
  }
  ::_exit(126);
}

/// Only a process of the tenant's can make namespaces that the tenant owns. It leaves the init as our own child.
pid_t spawn(const Tenant& tenant, const Fd& readiness) {
  const auto group = tenant.make_init_group();
  const pid_t maker = tenant.fork(group, Tenant::Rank::init);
  if (maker == 0) {
    try {
      become_user({});
      if (::syscall(SYS_clone, CLONE_PARENT | CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0) == 0)
        execute(readiness);
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  ::waitpid(maker, nullptr, 0);
  const auto members = group.members();
  if (members.size() != 1) fail(ErrorKind::internal, "cannot make its namespaces");
  return members.front();
}

/// How the kernel reports reboot() in a PID namespace.
bool has_powered_off(int status) {
  return WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGHUP);
}

}  // namespace

Task<> TenantInit::start() {
  if (!is_present()) co_return;
  auto [ours, theirs] = make_socket_pair();
  try {
    pid_ = spawn(tenant_, theirs);
    tasks_.spawn(outlive(reaper_.watch(pid_)));
    tenant_.follow(pid_);
    write_all(ours.get(), "\n");
  } catch (const Error& error) {
    log::warn("{} did not start: {}", program, error.what());
    co_return;
  }
  theirs.close();
  co_await race(until_ready(std::move(ours)), sleep_for(start_patience));
}

Task<> TenantInit::until_ready(Fd readiness) {
  FdStream stream(std::move(readiness));
  co_await stream.until_readable();
  // Its end closes the descriptor too, and by then it has no program.
  if (::access(fmt::format("/proc/{}/exe", pid_).c_str(), F_OK) < 0) co_return co_await until_ended();
  was_ready_ = true;
}

Task<> TenantInit::outlive(Task<int> status) {
  const int result = co_await std::move(status);
  pid_ = 0;
  tenant_.follow(tenant_.keeper());
  ended_.notify();
  if (was_ready_ && has_powered_off(result)) {
    tenant_.cgroup().kill();
  } else {
    log::warn("{} ended with the status {:#x}; its output is in {}", program, result, output);
  }
}

Task<> TenantInit::until_ended() {
  while (pid_ != 0) co_await ended_.wait();
}

Task<> TenantInit::stop() {
  if (pid_ == 0) co_return;
  // As systemd's container interface has it.
  ::kill(pid_, SIGRTMIN + 3);
  co_await race(until_ended(), sleep_for(stop_patience));
}

}  // namespace roost::guest
