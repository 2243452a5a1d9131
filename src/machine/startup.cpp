#include "machine/startup.hpp"

namespace roost::machine {
namespace {

constexpr Duration patience = 3min;
constexpr std::size_t most_quoted = 2000;

/// Keeps the end of what it prints in `said`.
Task<int> until_exit(Guest& guest, CommandId id, std::string& said) {
  const auto output = co_await guest.open(wire::ReadOutput{id});
  co_await wire::read_reply<wire::Done>(*output);
  while (const auto record = co_await wire::read_record(*output)) {
    if (record->kind == wire::RecordKind::exit) co_return wire::decode_payload<wire::Exit>(record->payload).code;
    if (record->kind != wire::RecordKind::gap) said += record->payload;
    said.erase(0, said.size() - std::min(said.size(), most_quoted));
  }
  fail(ErrorKind::protocol, "the machine ended a command's output without its exit");
}

}  // namespace

Task<std::optional<std::string>> run_startup(Guest& guest, image::Config config, Environment environment) {
  const auto launch = [&](CommandId id, const std::string& text) {
    wire::CommandSpec spec{.argv = {"sh", "-c", text}, .environment = environment};
    spec.user = config.user.value_or(spec.user);
    spec.directory = config.directory.value_or(spec.directory);
    return guest.call(wire::Start{std::move(id), spec});
  };
  const auto start = CommandId::generate();
  std::string start_said;
  std::string ready_said;
  const auto mind_start = [&]() -> Task<> {
    const int code = config.start ? co_await until_exit(guest, start, start_said) : 0;
    if (code != 0) fail(ErrorKind::unavailable, "the start command exited with {}", code);
    co_await forever();
  };
  const auto until_ready = [&](std::string ready) -> Task<> {
    for (;; co_await sleep_for(200ms)) {
      const auto id = CommandId::generate();
      co_await launch(id, ready);
      std::string said;
      if (co_await until_exit(guest, id, said) == 0) co_return;
      ready_said = std::move(said);
    }
  };
  try {
    if (config.start) co_await launch(start, *config.start);
    // With no ready command, there is still a moment in which to notice a start that fails at once.
    auto ready = config.ready ? within(patience, "waiting for the ready command to succeed", until_ready(*config.ready))
                              : sleep_for(500ms);
    co_await race(std::move(ready), mind_start());
  } catch (const Error& error) {
    const auto said = printable(trim(start_said + ready_said), 2 * most_quoted);
    co_return error.what() + (said.empty() ? "" : ": " + said);
  }
  co_return std::nullopt;
}

}  // namespace roost::machine
