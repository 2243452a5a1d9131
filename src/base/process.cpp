#include "base/process.hpp"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "base/error.hpp"
#include "base/stream.hpp"
#include "base/text.hpp"

namespace roost {
namespace {

Fd open_process(pid_t pid) {
  return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

/// Everything that the child needs, made before the fork: after it, other threads' locks stay locked for ever.
struct Launch {
  const Program& program;
  fs::path path;
  std::vector<char*> argv;
  std::vector<char*> environment;
  std::vector<std::pair<int, int>> descriptors;
};

bool place_descriptors(Launch& launch, int& report) {
  // First out of the way, since one's new number may be another's old one.
  const int above = launch.descriptors.back().first + 1;
  report = ::fcntl(report, F_DUPFD_CLOEXEC, above);
  for (auto& [target, source] : launch.descriptors) source = ::fcntl(source, F_DUPFD_CLOEXEC, above);
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const auto& [target, source] : launch.descriptors) {
    if (::dup2(source, target) < 0) return false;
  }
  return true;
}

bool record_pid(int file) {
  std::array<char, 16> digits{};
  const auto size = std::to_chars(digits.begin(), digits.end(), ::getpid()).ptr - digits.begin();
  return file < 0 || ::pwrite(file, digits.data(), size, 0) == size;
}

[[noreturn]] void become(Launch& launch, int report) {
  reset_signals();
  if (launch.program.detached) {
    ::setsid();
  } else {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
  if (record_pid(launch.program.pid_file) && place_descriptors(launch, report)) {
    ::execve(launch.path.c_str(), launch.argv.data(), launch.program.environment ? launch.environment.data() : environ);
  }
  const int number = errno;
  std::ignore = ::write(report, &number, sizeof number);
  ::_exit(127);
}

std::string contents(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return read_to_end(file.get());
}

}  // namespace

Child::Child(const Program& program) : detached_(program.detached) {
  const auto null = Fd::open("/dev/null", O_RDWR);
  auto descriptors = program.descriptors;
  for (const int standard : {0, 1, 2}) descriptors.emplace(standard, null.get());
  Launch launch{program,
                require_program(program.argv.at(0)),
                c_strings(program.argv),
                program.environment ? c_strings(*program.environment) : std::vector<char*>(),
                {descriptors.begin(), descriptors.end()}};

  auto report = make_pipe();
  pid_ = program.cgroup >= 0 ? clone_process(0, program.cgroup) : -1;
  if (pid_ < 0) pid_ = check(::_Fork(), "start {}", program.argv[0]);
  if (pid_ == 0) become(launch, report.write.get());

  report.write.close();
  handle_ = open_process(pid_);
  int number = 0;
  if (read_some(report.read.get(), {reinterpret_cast<char*>(&number), sizeof number}) > 0) {
    wait();
    throw system_error(number, "run " + launch.path.string());
  }
}

Child::~Child() {
  if (!handle_ || status_ || detached_) return;
  ::kill(pid_, SIGKILL);
  wait();
}

int Child::wait() {
  if (!status_) {
    int status = 0;
    TEMP_FAILURE_RETRY(::waitpid(pid_, &status, 0));
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return *status_;
}

Task<int> Child::exited() {
  if (!status_) co_await FdStream(handle_.duplicate()).until_readable();
  co_return wait();
}

std::optional<fs::path> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return name;
  const char* path = std::getenv("PATH");
  for (const auto& folder : split(fmt::format("{}:/usr/bin:/usr/sbin:/sbin", path != nullptr ? path : ""), ':')) {
    auto candidate = fs::path(folder) / name;
    if (candidate.is_absolute() && ::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return std::nullopt;
}

fs::path require_program(std::string_view name) {
  if (auto path = find_program(name)) return *path;
  fail(ErrorKind::unavailable, "the program {} is not installed; scripts/build installs all that Roost needs", name);
}

std::string run_program(Program program) {
  const Fd output(check(::memfd_create("output", MFD_CLOEXEC), "make a buffer"));
  const Fd errors(check(::memfd_create("errors", MFD_CLOEXEC), "make a buffer"));
  program.descriptors.emplace(1, output.get());
  program.descriptors.emplace(2, errors.get());
  const int status = Child(program).wait();
  if (status == 0) return contents(output);

  const auto said = contents(errors);
  fail(ErrorKind::internal, "{} failed with status {}: {}", program.argv[0], status,
       trim(std::string_view(said).substr(said.size() - std::min<std::size_t>(said.size(), 1000))));
}

Task<> until_process_ends(pid_t pid) {
  if (auto handle = open_process(pid)) co_await FdStream(std::move(handle)).until_readable();
}

std::vector<char*> c_strings(const Arguments& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

pid_t clone_process(std::uint64_t flags, int cgroup) {
  clone_args arguments{.flags = flags, .exit_signal = SIGCHLD};
  if (cgroup >= 0) {
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = cgroup;
  }
  return static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
}

void reset_signals() {
  for (int number = 1; number < 32; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace roost
