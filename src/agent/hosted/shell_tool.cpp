#include "agent/hosted/ends.hpp"
#include "machine/command.hpp"

namespace roost::agent {
namespace {

constexpr std::int64_t usual_timeout = 600;

struct Started {
  CommandId command;
  BootId boot;
};
BOOST_DESCRIBE_STRUCT(Started, (), (command, boot))

machine::Command command_of(const Use& use) {
  const auto started = from_json<Started>(use.progress());
  const auto machine = use.turn.machine();
  if (!machine) fail(ErrorKind::gone, "the machine was removed");
  return {machine, started.command, started.boot, machine::Need::command};
}

/// Time in which the machine sleeps, as while `tools` waits for an approval, does not count.
Task<> end_at_timeout(const Use& use, machine::Command& command, bool& has_timed_out) {
  const auto limit =
      std::chrono::seconds(std::clamp<std::int64_t>(use.input["timeout"].integer().value_or(usual_timeout), 1, 86'400));
  for (Duration spent{}; spent < limit;) {
    co_await sleep_for(1s);
    if (const auto machine = use.turn.machine(); machine && machine->may_write()) spent += 1s;
  }
  has_timed_out = true;
  co_await command.terminate();
  co_await forever();
}

Task<Result> run(const Use& use) {
  const auto text = use.input["command"].text();
  if (text.size() >= (128 << 10))
    fail(ErrorKind::too_large, "a command must be under 128K; write a script, and run that");
  // As in the shell agent: the id is stored first, and init starts each id once.
  machine::Hold hold;
  if (use.progress().is_null()) {
    const auto [machine, access] = co_await use.wake();
    hold = access.hold;
    use.progress() = to_json(Started{CommandId::generate(), access.boot});
    co_await use.journal.flush();
  }
  auto command = command_of(use);
  hold.reset();
  co_await command.start({.argv = {"bash", "-c", "--", text}, .ends_in_copies = true});
  crash_point("tool.sent");

  Ends output;
  wire::Exit exit;
  bool has_timed_out = false;
  const auto collect = [&]() -> Task<> {
    co_await command.follow(0);
    while (true) {
      const auto next = co_await command.read();
      if (const auto* printed = std::get_if<machine::Printed>(&next)) output.add(printed->bytes);
      if (const auto* lost = std::get_if<machine::Lost>(&next)) output.skip(lost->size.count, 0);
      if (!std::holds_alternative<wire::Exit>(next)) continue;
      exit = std::get<wire::Exit>(next);
      co_return;
    }
  };
  co_await race(collect(), end_at_timeout(use, command, has_timed_out));
  // A machine that stops ends its commands first. Then this throws, and so the model hears the cause.
  if (const auto machine = use.turn.machine(); machine && exit.code != 0)
    co_await machine->rejoin(from_json<Started>(use.progress()).boot);

  Result result{output.text(), exit.code == 0 && !has_timed_out ? ActionStatus::completed : ActionStatus::failed};
  if (has_timed_out) result.text += "\n[It was ended at its timeout]";
  if (exit.limit && use.turn.machine())
    result.text += fmt::format("\n[{}]", use.turn.machine()->record().spec.explain(*exit.limit));
  if (exit.code != 0) result.text += fmt::format("\n[Exit code {}]", exit.code);
  co_return result;
}

Task<> abandon(const Use& use) {
  if (!use.progress().is_null()) co_await command_of(use).terminate();
}

}  // namespace

Tool shell_tool() {
  return {.name = "shell",
          .kind = "execute",
          .description =
              "Runs a bash command in /workspace, with no input, and gives its output. Files and background "
              "processes last; the directory and variables do not.",
          .parameters = {{"command", "string", "The command", true},
                         {"timeout", "integer",
                          fmt::format("Seconds after which it is ended; {} by default", usual_timeout)}},
          .run = run,
          .abandon = abandon};
}

}  // namespace roost::agent
