#include "command.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "account.hpp"
#include "base/file.hpp"

namespace roost::guest {
namespace {

constexpr std::size_t log_capacity = 1 << 20;

/// What the two pipes can hold when the command ends.
constexpr std::size_t largest_remainder = 2 << 20;

void set_environment(const Account& account, const wire::CommandSpec& spec) {
  ::clearenv();
  std::map<std::string, std::string> variables{{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                                               {"LANG", "C.UTF-8"},
                                               {"HOME", account.home},
                                               {"USER", account.name},
                                               {"LOGNAME", account.name},
                                               {"SHELL", account.shell},
                                               {"TERM", spec.terminal ? "xterm-256color" : "dumb"}};
  variables["PATH"] += ":" + account.home + "/.local/bin";
  variables.merge(trust_variables());
  for (const auto& [name, value] : spec.environment) variables[name] = value;
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
}

[[noreturn]] void execute(const wire::CommandSpec& spec, const std::array<Fd, 3>& standard) {
  int code = 126;
  try {
    for (const int number : {0, 1, 2}) ::dup2(standard.at(number).get(), number);
    ::close_range(3, ~0U, 0);
    ::setsid();
    if (spec.terminal) ::ioctl(0, TIOCSCTTY, 0);

    const auto account = find_account(spec.user);
    // So that /dev/stdout and /dev/tty can be opened again.
    for (const int number : {0, 1, 2}) std::ignore = ::fchown(number, account.uid, -1);
    become_user(account);
    set_environment(account, spec);
    check(::chdir(expand_home(spec.directory, account).c_str()), "enter {}", spec.directory);

    ::execvp(spec.argv.at(0).c_str(), c_strings(spec.argv).data());
    if (errno == ENOENT) code = 127;
    throw system_error(errno, "run " + spec.argv[0]);
  } catch (const std::exception& error) {
    ::dprintf(2, "roost: %s\n", error.what());
  }
  ::_exit(code);
}

/// The number that a child of ours has in its own namespace.
int inner_pid(pid_t pid) {
  const auto status = read_file_if_present(fmt::format("/proc/{}/status", pid)).value_or("");
  const auto line = status.find("\nNSpid:");
  if (line == std::string::npos) return 0;
  const auto numbers = split(status.substr(line, status.find('\n', line + 1) - line), '\t');
  return static_cast<int>(parse_count(numbers.back()).value_or(0));
}

Task<> discard(std::unique_ptr<FdStream> source) {
  std::string buffer(16 << 10, '\0');
  while (source && co_await source->read(buffer) > 0) {
  }
}

}  // namespace

Command::Command(const Tenant& tenant, Reaper& reaper, const wire::Start& request)
    : info_{request.command, 0, request.label.substr(0, wire::largest_label), request.spec.terminal.has_value()},
      time_limit_(request.time_limit),
      log_(request.spec.overflow, log_capacity) {
  const auto& spec = request.spec;
  const auto standard = spec.terminal ? make_terminal(*spec.terminal) : make_pipes(spec);
  for (const auto& end : standard) check(::fchown(end.get(), tenant.root(), tenant.root()), "hand over a pipe");

  group_ = tenant.make_command_group(request.command);
  try {
    pid_ = tenant.fork(group_);
  } catch (const Error&) {
    group_.remove();
    throw;
  }
  if (pid_ == 0) execute(spec, standard);
  status_ = reaper.watch(pid_);
  if (!info_.label.empty()) info_.pid = inner_pid(pid_);
}

wire::CommandInfo Command::info() const {
  auto info = info_;
  info.is_finished = pid_ == 0;
  info.acknowledged = log_.acknowledged();
  return info;
}

std::array<Fd, 3> Command::make_pipes(const wire::CommandSpec& spec) {
  auto in = make_pipe();
  auto out = make_pipe();
  auto err = make_pipe();
  if (spec.input) input_ = std::make_unique<FdStream>(std::move(in.write));
  outputs_[0].source = std::make_unique<FdStream>(std::move(out.read));
  outputs_[1].source = std::make_unique<FdStream>(std::move(err.read));
  return {std::move(in.read), std::move(out.write), std::move(err.write)};
}

std::array<Fd, 3> Command::make_terminal(const wire::TerminalSize& size) {
  auto master = Tenant::open_terminal();
  check(::unlockpt(master.get()), "unlock a terminal");
  Fd slave(check(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal"));
  input_ = std::make_unique<FdStream>(master.duplicate());
  outputs_[0].source = std::make_unique<FdStream>(std::move(master));
  resize(size);
  return {slave.duplicate(), slave.duplicate(), std::move(slave)};
}

Task<wire::Exit> Command::until_exit() {
  wire::Exit exit;
  const auto collect_all = [&]() -> Task<> {
    co_await both(collect(outputs_[0]), collect(outputs_[1]));
    while (pid_ != 0) co_await log_grew_.wait();
  };
  const auto outlive = [&]() -> Task<> {
    co_await (time_limit_ ? race(await_status(exit), enforce_time_limit()) : await_status(exit));
    co_await let_output_settle();
  };
  co_await race(collect_all(), outlive());
  co_return exit;
}

Task<> Command::await_status(wire::Exit& exit) {
  const int status = co_await std::move(status_);
  pid_ = 0;
  if (WIFSIGNALED(status)) exit.signal = WTERMSIG(status);
  exit.code = exit.signal ? 128 + *exit.signal : WEXITSTATUS(status);
  log_grew_.notify();
  log_has_room_.notify();
}

Task<> Command::enforce_time_limit() {
  co_await sleep_for(time_limit_.value_or(0s));
  if (pid_ != 0) ::kill(pid_, SIGKILL);
  co_await forever();
}

/// A background process can hold the pipes open for ever, so their end cannot be awaited. Each round lets collect()
/// read again, and twenty reads empty the largest pipe.
Task<> Command::let_output_settle() {
  for (int round = 0; round < 20; ++round) co_await sleep_for(10ms);
}

/// A command that has ended must finish even if its reader never comes back, so the log then takes what is left.
bool Command::may_collect() {
  return log_.make_room() || (pid_ == 0 && log_.memory() < log_capacity + OutputLog::largest_piece + largest_remainder);
}

Task<> Command::collect(Output& output) {
  if (!output.source) co_return;
  // Not zeroed, so that a quiet command touches few pages.
  const auto buffer = std::make_unique_for_overwrite<std::array<char, OutputLog::largest_piece>>();
  while (true) {
    while (!may_collect()) co_await log_has_room_.wait();
    const auto size = co_await output.source->read(*buffer);
    if (size == 0) break;
    log_.append(output.stream, {buffer->data(), size});
    log_grew_.notify();
  }
  output.source.reset();
}

void Command::finish(const wire::Exit& exit) {
  exit_ = exit;
  log_grew_.notify();
}

Task<> Command::discard_late_output() {
  if (!input_turn_.is_locked()) input_.reset();
  if (outputs_[0].source || outputs_[1].source) {
    co_await both(discard(std::move(outputs_[0].source)), discard(std::move(outputs_[1].source)));
  }
}

Task<> Command::serve_output(ByteStream& host, std::int64_t offset) {
  if (offset < 0 || offset > log_.end()) {
    fail(ErrorKind::invalid, "the offset {} is past the {} bytes that the command has printed", offset, log_.end());
  }
  const auto count_reader = [this](int change) {
    readers_ += change;
    log_.set_read(readers_ > 0);
    log_has_room_.notify();
  };
  count_reader(1);
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) { count_reader(-1); });
  co_await host.write(wire::encode_reply(wire::Done{}));
  co_await race(send_output(host, offset), take_acknowledgements(host));
}

Task<> Command::send_output(ByteSink& host, std::int64_t offset) {
  while (!exit_ || offset < log_.end()) {
    if (offset == log_.end()) {
      co_await log_grew_.wait();
      continue;
    }
    const auto piece = log_.read(offset);
    std::string records;
    if (piece.offset > offset)
      records = wire::encode_record(wire::RecordKind::gap, encode(wire::Position{piece.offset}));
    records += wire::encode_record(piece.stream, piece.bytes);
    offset = piece.offset + std::ssize(piece.bytes);
    co_await host.write(records);
  }
  co_await host.write(wire::encode_record(wire::RecordKind::exit, encode(*exit_)));
}

Task<> Command::take_acknowledgements(ByteSource& host) {
  while (const auto record = co_await wire::read_record(host)) {
    if (record->kind != wire::RecordKind::ack) continue;
    log_.acknowledge(wire::decode_payload<wire::Position>(record->payload).offset);
    log_has_room_.notify();
  }
}

Task<std::int64_t> Command::write_input(std::optional<std::int64_t> place, std::string_view bytes, bool last) {
  const auto turn = co_await input_turn_.lock();
  const auto offset = place.value_or(input_offset_);
  if (offset < 0 || offset > input_offset_) {
    fail(ErrorKind::invalid, "the offset {} is past the {} bytes of input so far", offset, input_offset_);
  }
  bytes.remove_prefix(std::min<std::size_t>(bytes.size(), input_offset_ - offset));
  while (!bytes.empty()) {
    if (!input_) fail(ErrorKind::conflict, "the command's standard input is closed");
    try {
      const auto size = co_await input_->write_some(bytes);
      input_offset_ += static_cast<std::int64_t>(size);
      bytes.remove_prefix(size);
    } catch (const Error&) {
      input_.reset();
    }
  }
  if (last && input_ && info_.has_terminal) {
    // A terminal has no half to close. Its user would type Ctrl-D.
    std::ignore = ::write(input_->fd(), "\x04", 1);
  } else if (last) {
    input_.reset();
  }
  co_return input_offset_;
}

void Command::signal(int number) const {
  if (number == SIGKILL) group_.kill();
  // The process group catches forks that race with us; the cgroup catches what left the process group.
  const bool reached_group = pid_ != 0 && ::kill(-pid_, number) == 0;
  for (const pid_t member : group_.members()) {
    if (!reached_group || ::getpgid(member) != pid_) ::kill(member, number);
  }
}

Task<> Command::terminate() {
  if (!kill_at_) {
    kill_at_ = Clock::now() + 2s;
    signal(SIGTERM);
  }
  while (group_.is_populated() && Clock::now() < *kill_at_) co_await sleep_for(10ms);
  signal(SIGKILL);
}

void Command::resize(const wire::TerminalSize& size) const {
  if (!info_.has_terminal) fail(ErrorKind::conflict, "the command has no terminal");
  const winsize window{static_cast<unsigned short>(size.rows), static_cast<unsigned short>(size.columns)};
  if (input_) check(::ioctl(input_->fd(), TIOCSWINSZ, &window), "resize the terminal");
}

}  // namespace roost::guest
