#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/stream.hpp"
#include "output_log.hpp"
#include "reaper.hpp"
#include "tenant.hpp"

namespace roost::guest {

/// One command, and all that it starts. It belongs to no connection: a host that comes back finds it by its offsets.
class Command {
 public:
  /// Starts it. A program that cannot be run says why on its standard error and exits with 126 or 127, as in a shell.
  Command(const Tenant& tenant, Reaper& reaper, const wire::Start& request);

  /// Collects output until the first process has ended, and gives its status. What is left in the background lives on.
  Task<wire::Exit> until_exit();

  /// Ends the output with `exit`.
  void finish(const wire::Exit& exit);
  bool is_finished() const { return exit_.has_value(); }

  /// Throws away what background processes still print, so that they do not die of SIGPIPE.
  Task<> discard_late_output();

  Task<> serve_output(ByteStream& host, std::int64_t offset);

  /// With no place, at the end.
  Task<std::int64_t> write_input(std::optional<std::int64_t> place, std::string_view bytes, bool last);
  void signal(int number) const;
  Task<> terminate();
  void resize(const wire::TerminalSize& size) const;

  wire::CommandInfo info() const;
  const Cgroup& group() const { return group_; }
  std::size_t memory() const { return log_.memory(); }

 private:
  struct Output {
    wire::RecordKind stream;
    std::unique_ptr<FdStream> source;
  };

  std::array<Fd, 3> make_pipes(const wire::CommandSpec& spec);
  std::array<Fd, 3> make_terminal(const wire::TerminalSize& size);
  Task<> collect(Output& output);
  Task<> await_status(wire::Exit& exit);
  Task<> enforce_time_limit();
  static Task<> let_output_settle();
  bool may_collect();
  Task<> send_output(ByteSink& host, std::int64_t offset);
  Task<> take_acknowledgements(ByteSource& host);

  wire::CommandInfo info_;
  std::optional<Duration> time_limit_;
  Cgroup group_;
  pid_t pid_ = 0;  ///< 0 once it is reaped, and so may name another process.
  Task<int> status_;
  std::optional<Clock::time_point> kill_at_;

  std::array<Output, 2> outputs_{{{wire::RecordKind::out, nullptr}, {wire::RecordKind::err, nullptr}}};
  OutputLog log_;
  int readers_ = 0;
  std::optional<wire::Exit> exit_;
  Condition log_grew_;
  Condition log_has_room_;

  std::unique_ptr<FdStream> input_;
  std::int64_t input_offset_ = 0;
  Mutex input_turn_;
};

}  // namespace roost::guest
