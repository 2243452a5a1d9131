#include "agent/shell.hpp"

#include "agent/output_batch.hpp"
#include "base/digest.hpp"
#include "machine/command.hpp"

namespace roost::agent {
namespace {

using session::Outcome;
using session::TurnStatus;

/// Linux's limit on one argument.
constexpr std::size_t longest_command = (128 << 10) - 1;

/// The turn's state: which command it is, and how much of its output is in the log.
struct Progress {
  CommandId command;
  BootId boot;
  std::int64_t offset = 0;
  std::string held_out;  ///< In base64, as the next.
  std::string held_err;
};
BOOST_DESCRIBE_STRUCT(Progress, (), (command, boot, offset, held_out, held_err))

/// Moves one command's output into the log. It reads on while a batch is written, so batches grow with the load.
class Relay {
 public:
  Relay(session::Turn& turn, machine::Command& command, const Progress& progress)
      : turn_(turn),
        command_(command),
        progress_(progress),
        batch_({from_base64(progress.held_out), from_base64(progress.held_err)}) {}

  Task<wire::Exit> run() {
    co_await both(read(), store());
    if (failure_) std::rethrow_exception(failure_);
    co_return exit_.value();
  }

 private:
  Task<> read() {
    try {
      co_await command_.follow(progress_.offset);
      while (!exit_) {
        while (batch_.is_full()) co_await changed_.wait();
        const auto output = co_await command_.read();
        if (const auto* printed = std::get_if<machine::Printed>(&output)) batch_.add(printed->is_error, printed->bytes);
        if (const auto* exit = std::get_if<wire::Exit>(&output)) exit_ = *exit;
        if (std::holds_alternative<machine::Lost>(output)) fail(ErrorKind::protocol, "the machine lost some output");
        changed_.notify();
      }
    } catch (const Error&) {
      // What arrived before the failure is still stored.
      failure_ = std::current_exception();
    }
    batch_.flush();
    changed_.notify();
  }

  Task<> store() {
    while (true) {
      while (batch_.is_empty() && !has_ended()) co_await changed_.wait();
      if (batch_.is_empty()) co_return;

      progress_.offset = command_.offset();
      progress_.held_out = to_base64(batch_.held()[0]);
      progress_.held_err = to_base64(batch_.held()[1]);
      auto entries = batch_.take();
      changed_.notify();
      co_await turn_.commit(std::move(entries), to_json(progress_));
      crash_point("output.stored");
      co_await command_.acknowledge(progress_.offset);

      // Or a command that prints a line at a time would cost a flush of the disk for each.
      const auto next = Clock::now() + 20ms;
      while (!batch_.is_full() && !has_ended() && Clock::now() < next) co_await sleep_for(1ms);
    }
  }

  bool has_ended() const { return exit_ || failure_; }

  session::Turn& turn_;
  machine::Command& command_;
  Progress progress_;
  OutputBatch batch_;
  std::optional<wire::Exit> exit_;
  std::exception_ptr failure_;
  Condition changed_;
};

Task<> end_when_cancelled(session::Turn& turn, machine::Command& command) {
  co_await turn.until_cancelled();
  try {
    co_await command.terminate();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the relay meets the same failure, and has output to store
  }
  co_await forever();
}

Outcome judge(const wire::Exit& exit, const machine::Spec& spec, bool cancelled) {
  Outcome outcome{exit.code == 0 ? TurnStatus::completed : TurnStatus::failed, exit.code, exit.limit};
  if (cancelled) outcome.status = TurnStatus::cancelled;
  if (exit.limit) outcome.error = spec.explain(*exit.limit);
  return outcome;
}

class ShellAgent final : public session::Agent {
 public:
  void check(std::string_view text) const override {
    if (text.find('\0') != std::string_view::npos) fail(ErrorKind::invalid, "a command may not hold a NUL character");
    if (text.size() > longest_command) {
      fail(ErrorKind::too_large, "a command must be under 128K; copy a script into the machine, and run that");
    }
  }

  Task<> check_options(UserId /*owner*/, session::Options options) override {
    if (!options.model && !options.mode && options.ask != true) co_return;
    fail(ErrorKind::invalid, "the shell agent runs what it is sent: it has no model and no mode, and does not ask");
  }

  Task<bool> equip(UserId /*owner*/, machine::Spec& /*machine*/, bool /*is_needed*/) override { co_return true; }

  Task<Outcome> run(session::Turn& turn) override {
    // The id is stored before the command is sent. After a crash we send it again, and init, which starts each id once,
    // knows whether it ran. If that init is gone, nobody knows, and so it is not sent.
    if (turn.state().is_null()) {
      const auto access = co_await turn.wake_machine();
      if (!access) co_return Outcome{TurnStatus::cancelled};
      co_await turn.commit({}, to_json(Progress{CommandId::generate(), access->boot}));
      crash_point("command.recorded");
    }
    const auto progress = from_json<Progress>(turn.state());
    const auto machine = turn.machine();
    if (!machine) fail(ErrorKind::gone, "the machine was removed");

    machine::Command command(machine, progress.command, progress.boot, machine::Need::command);
    co_await command.start(
        {.argv = {"bash", "-c", "--", turn.message().text}, .overflow = wire::Overflow::block, .ends_in_copies = true});
    crash_point("command.sent");

    wire::Exit exit;
    const auto relay = [&]() -> Task<> { exit = co_await Relay(turn, command, progress).run(); };
    co_await race(relay(), end_when_cancelled(turn, command));

    const bool cancelled = turn.is_cancelled();
    if (cancelled) co_await command.terminate();
    // What a finished turn wrote survives the death of its machine.
    co_await command.sync();
    co_return judge(exit, machine->record().spec, cancelled);
  }
};

}  // namespace

std::unique_ptr<session::Agent> make_shell_agent() {
  return std::make_unique<ShellAgent>();
}

}  // namespace roost::agent
