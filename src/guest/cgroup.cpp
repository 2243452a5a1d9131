#include "cgroup.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "mounts.hpp"

namespace roost::guest {
namespace {

fs::path make_group(const fs::path& path) {
  if (::mkdir(path.c_str(), 0755) < 0 && errno != EEXIST) throw system_error(errno, "make " + path.string());
  return path;
}

fs::path mount_v1(const std::string& controller) {
  fs::path path = "/stage/" + controller;
  mount_at(path, "cgroup", "cgroup", 0, controller);
  return path;
}

void set(const fs::path& file, std::string_view value) {
  write_all(Fd::open(file, O_WRONLY).get(), value);
}

std::int64_t count(const fs::path& file, std::string_view key) {
  return keyed_count(read_file_if_present(file).value_or(""), key).value_or(0);
}

}  // namespace

Cgroup Cgroup::mount_root() {
  Cgroup root;
  root.unified_ = "/stage/cgroup";
  mount_at(root.unified_, "cgroup2", "cgroup2");

  const auto available = split(trim(read_file(root.unified_ / "cgroup.controllers")), ' ');
  std::string wanted;
  for (const std::string controller : {"cpu", "memory", "pids"}) {
    if (std::ranges::find(available, controller) != available.end()) {
      wanted += " +" + controller;
    } else if (controller != "cpu") {
      (controller == "pids" ? root.pids_v1_ : root.memory_v1_) = mount_v1(controller);
    }
  }
  if (!wanted.empty()) {
    set(make_group(root.unified_ / "init") / "cgroup.procs", "0");
    set(root.unified_ / "cgroup.subtree_control", wanted);
  }
  return root;
}

Cgroup Cgroup::make_child(const std::string& name, Memory memory) const {
  Cgroup child = *this;
  child.unified_ = make_group(unified_ / name);
  if (pids_v1_) child.pids_v1_ = make_group(*pids_v1_ / name);
  if (memory_v1_ && memory == Memory::own) child.memory_v1_ = make_group(*memory_v1_ / name);
  return child;
}

void Cgroup::delegate(uid_t owner) const {
  for (const char* name : {".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"}) {
    check(::chown((unified_ / name).c_str(), owner, owner), "delegate the cgroup's {}", name);
  }
}

void Cgroup::limit_processes_of_children() const {
  if (!pids_v1_) set(unified_ / "cgroup.subtree_control", "+pids");
}

pid_t Cgroup::fork(std::uint64_t clone_flags) const {
  std::vector<Fd> v1_tasks;
  for (const auto& tree : {pids_v1_, memory_v1_}) {
    if (tree) v1_tasks.push_back(Fd::open(*tree / "tasks", O_WRONLY));
  }
  const auto folder = Fd::open(unified_, O_PATH | O_DIRECTORY);
  const pid_t pid = clone_process(clone_flags, folder.get());
  if (pid < 0 && errno == EAGAIN) fail(ErrorKind::busy, "the machine has reached its limit on processes");
  if (check(pid, "start a process") > 0) return pid;

  // A thread that moves itself skips the lock that makes cgroup.procs wait for an RCU grace period.
  for (const auto& tasks : v1_tasks) {
    if (::write(tasks.get(), "0", 1) != 1) ::_exit(126);
  }
  return 0;
}

void Cgroup::take(pid_t pid) const {
  set(unified_ / "cgroup.procs", std::to_string(pid));
}

void Cgroup::limit_memory(Bytes limit) const {
  const auto folder = memory_v1_.value_or(unified_);
  const auto bytes = std::to_string(limit.count);
  set(folder / (memory_v1_ ? "memory.limit_in_bytes" : "memory.max"), bytes);
  const auto swap = folder / (memory_v1_ ? "memory.memsw.limit_in_bytes" : "memory.swap.max");
  if (fs::exists(swap)) set(swap, memory_v1_ ? bytes : "0");
}

void Cgroup::limit_processes(int limit) const {
  // A tenant that took the controller from its own children still has the limit of the whole.
  const auto file = pids_v1_.value_or(unified_) / "pids.max";
  if (fs::exists(file)) set(file, std::to_string(limit));
}

Bytes Cgroup::memory_used() const {
  const auto file = memory_v1_ ? *memory_v1_ / "memory.usage_in_bytes" : unified_ / "memory.current";
  return {parse_count(trim(read_file(file))).value_or(0)};
}

Bytes Cgroup::memory_cached() const {
  return {count(memory_v1_.value_or(unified_) / "memory.stat", memory_v1_ ? "total_cache" : "file")};
}

std::int64_t Cgroup::memory_kills() const {
  return count(memory_v1_ ? *memory_v1_ / "memory.oom_control" : unified_ / "memory.events", "oom_kill");
}

bool Cgroup::hit_process_limit() const {
  return count(pids_v1_.value_or(unified_) / "pids.events", "max") > 0;
}

std::int64_t Cgroup::cpu_microseconds() const {
  return count(unified_ / "cpu.stat", "usage_usec");
}

std::vector<pid_t> Cgroup::members() const {
  std::vector<pid_t> pids;
  for (const auto& line : split(read_file_if_present(unified_ / "cgroup.procs").value_or(""), '\n')) {
    if (const auto pid = parse_count(line).value_or(0); pid > 1) pids.push_back(static_cast<pid_t>(pid));
  }
  return pids;
}

bool Cgroup::is_populated() const {
  return count(unified_ / "cgroup.events", "populated") > 0;
}

void Cgroup::set_frozen(bool frozen) const {
  set(unified_ / "cgroup.freeze", frozen ? "1" : "0");
}

bool Cgroup::is_frozen() const {
  return count(unified_ / "cgroup.events", "frozen") > 0;
}

void Cgroup::kill() const {
  if (is_populated()) set(unified_ / "cgroup.kill", "1");
}

bool Cgroup::remove() const {
  const auto removed = [](const fs::path& path) { return ::rmdir(path.c_str()) == 0 || errno == ENOENT; };
  return removed(unified_) && (!pids_v1_ || removed(*pids_v1_));
}

}  // namespace roost::guest
