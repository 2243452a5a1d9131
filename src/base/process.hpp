#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/async.hpp"
#include "base/fd.hpp"

namespace roost {

using Arguments = std::vector<std::string>;

struct Program {
  Arguments argv;

  /// The child's number for each of our descriptors that it gets. It has no others, but /dev/null as 0, 1 and 2.
  std::map<int, int> descriptors;

  /// NAME=value. Without it, ours.
  std::optional<Arguments> environment;

  /// In a session of its own, where it survives us. Otherwise it dies with the thread that started it.
  bool detached = false;

  /// A cgroup v2 folder to start it in, if the kernel lets us.
  int cgroup = -1;

  /// A file to which the child writes its pid before it runs, so that no crash of ours can lose track of it.
  int pid_file = -1;
};

/// A child process. Its owner's destructor kills and reaps it, unless it is detached.
class Child {
 public:
  explicit Child(const Program& program);
  Child(Child&&) = default;
  Child& operator=(Child&&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }

  /// The exit code, or 128 plus the signal that ended it.
  int wait();
  Task<int> exited();

 private:
  pid_t pid_ = 0;
  Fd handle_;
  bool detached_;
  std::optional<int> status_;
};

/// Looks on $PATH, then in the sbin folders, which Debian leaves off a user's $PATH.
std::optional<fs::path> find_program(std::string_view name);

/// The same, or an error that says how to install it.
fs::path require_program(std::string_view name);

/// Runs a program to its end, blocking, and returns its output. If it fails, the error quotes what it last said.
std::string run_program(Program program);

/// Ends when the process does, whoever's child it is.
Task<> until_process_ends(pid_t pid);

/// As execve() takes them. The strings must outlive the result.
std::vector<char*> c_strings(const Arguments& strings);

/// Like fork(), with clone3's flags and, unless it is -1, a cgroup to be born in.
pid_t clone_process(std::uint64_t flags, int cgroup);

/// For a child before exec: undoes our handlers, ignored signals and mask.
void reset_signals();

}  // namespace roost
