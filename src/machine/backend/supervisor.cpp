#include "machine/backend/supervisor.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/file.hpp"

namespace roost::machine {
namespace {

fs::path lock_file(const Files& files) {
  return files.folder / "process";
}

fs::path cgroup_file(const Files& files) {
  return files.folder / "cgroup";
}

/// A service manager stops a service by killing its whole cgroup, so a machine gets one beside the server's. Where we
/// may not make one, as in a login session, nothing kills that cgroup when the server restarts.
Fd make_cgroup(const Files& files) {
  const fs::path tree = fs::exists("/sys/fs/cgroup/cgroup.procs") ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified";
  for (const auto& line : split(read_file("/proc/self/cgroup"), '\n')) {
    if (!line.starts_with("0::")) continue;
    const auto group = tree / fs::path(line.substr(3)).parent_path().relative_path() /
                       ("roost-" + files.folder.filename().string() + ".scope");
    write_file(cgroup_file(files), group.string());
    ::mkdir(group.c_str(), 0755);
    return Fd(::open(group.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  }
  return {};
}

Task<> remove_cgroup(const Files& files) {
  const auto group = read_file_if_present(cgroup_file(files));
  if (!group) co_return;
  // A killed process leaves its cgroup a moment after it closes its files.
  for (int tries = 0; ::rmdir(group->c_str()) < 0 && errno == EBUSY && tries < 1000; ++tries) co_await sleep_for(2ms);
  ::unlink(cgroup_file(files).c_str());
}

Task<> until_dead(const Files& files) {
  while (Supervisor::is_alive(files)) co_await sleep_for(2ms);
}

pid_t group_of(const Files& files) {
  return static_cast<pid_t>(parse_count(read_file(lock_file(files))).value_or(0));
}

}  // namespace

void Supervisor::launch(const Files& files, Program program, int lock_number) {
  // The lock is read-only: a VMM that could change the number in it would choose whom we kill.
  const auto pid_file = Fd::open(lock_file(files), O_WRONLY | O_CREAT);
  const auto lock = Fd::open(lock_file(files), O_RDONLY);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) < 0) fail(ErrorKind::conflict, "a process of this machine still runs");
  check(::ftruncate(pid_file.get(), 0), "clear {}", lock_file(files).string());
  const auto console = Fd::open(files.console(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  const auto cgroup = program.detached ? make_cgroup(files) : Fd();

  program.descriptors.insert({{1, console.get()}, {2, console.get()}, {lock_number, lock.get()}});
  program.environment = Arguments{"PATH=/usr/sbin:/usr/bin:/sbin:/bin"};
  program.detached = true;
  program.cgroup = cgroup.get();
  program.pid_file = pid_file.get();
  // A wrapper can end before what it started. Those then come to us, and end() leaves not even a zombie.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  children_.emplace(files.folder, Child(program));
}

bool Supervisor::is_alive(const Files& files) {
  return is_locked(lock_file(files));
}

Task<> Supervisor::end(Files files, Duration grace) {
  auto child = children_.extract(files.folder);
  if (is_alive(files) && grace > 0s) co_await race(until_dead(files), sleep_for(grace));
  if (const pid_t group = is_alive(files) ? group_of(files) : 0; group > 1) ::kill(-group, SIGKILL);
  co_await within(60s, "ending the machine's processes", until_dead(files));

  if (child) {
    // Until we reap it, its number is still ours to signal.
    const auto finish_off = [&]() -> Task<> {
      co_await sleep_for(1s);
      ::kill(-child.mapped().pid(), SIGKILL);
      co_await forever();
    };
    co_await race(until_process_ends(child.mapped().pid()), finish_off());
    const pid_t group = child.mapped().pid();
    ::kill(-group, SIGKILL);
    child.mapped().wait();
    co_await offload([group] {
      while (::waitpid(-group, nullptr, 0) > 0 || errno == EINTR) {
      }
    });
  }
  co_await remove_cgroup(files);
  ::unlink(lock_file(files).c_str());
  ::unlink(files.channel().c_str());
}

std::string last_words(const Files& files) {
  const Fd console(::open(files.console().c_str(), O_RDONLY | O_CLOEXEC));
  if (!console) return {};
  ::lseek(console.get(), -600, SEEK_END);
  const auto text = read_to_end(console.get());
  return trim(text).empty() ? "" : "; its console ends with: " + printable(trim(text));
}

}  // namespace roost::machine
