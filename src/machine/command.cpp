#include "machine/command.hpp"

namespace roost::machine {
namespace {

void require_no_nul(std::string_view text, std::string_view what) {
  if (text.find('\0') != std::string_view::npos) fail(ErrorKind::invalid, "{} may not hold a NUL character", what);
}

void validate(const wire::TerminalSize& size) {
  if (size.rows < 1 || size.rows > 10'000 || size.columns < 1 || size.columns > 10'000) {
    fail(ErrorKind::invalid, "a terminal's rows and columns must be from 1 to 10000");
  }
}

std::string acknowledgement(std::int64_t offset) {
  return wire::encode_record(wire::RecordKind::ack, encode(wire::Position{offset}));
}

}  // namespace

void validate(const wire::CommandSpec& spec) {
  if (spec.argv.empty()) fail(ErrorKind::invalid, "argv must name a program");
  for (const auto& argument : spec.argv) require_no_nul(argument, "a command");
  require_no_nul(spec.user, "a user's name");
  require_no_nul(spec.directory, "a directory");
  for (const auto& [name, value] : spec.environment) {
    require_no_nul(name + value, "the environment");
    if (name.empty() || name.find('=') != std::string::npos) {
      fail(ErrorKind::invalid, "'{}' cannot name an environment variable", printable(name, 40));
    }
  }
  if (spec.terminal) validate(*spec.terminal);
}

Command::Command(std::shared_ptr<Machine> machine, CommandId id, BootId boot, Need need)
    : machine_(std::move(machine)),
      need_(need),
      hold_(machine_->hold(need)),
      id_(std::move(id)),
      boot_(std::move(boot)) {}

Task<Command> Command::on(std::shared_ptr<Machine> machine, CommandId id) {
  const auto access = co_await machine->use();
  co_return Command(machine, std::move(id), access.boot);
}

/// Tries again on each new connection, until the attempt ends for a reason other than the loss of one.
Task<> Command::persist(Attempt attempt, Need need) {
  while (true) {
    if (!guest_ || guest_->failure()) guest_ = (co_await machine_->rejoin(boot_, need)).guest;
    const auto guest = guest_;
    try {
      co_return co_await attempt(*guest);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disconnected) throw;
      if (!guest->failure()) fail(ErrorKind::protocol, "the machine dropped a request: {}", error.what());
    }
  }
}

template <class Message>
Task<> Command::call(Message message) {
  const auto attempt = [&](Guest& guest) -> Task<> { co_await guest.call(message); };
  co_await persist(attempt);
}

Task<> Command::start(wire::CommandSpec spec) {
  validate(spec);
  spec.environment.merge(machine_->environment(boot_));
  return call(wire::Start{id_, std::move(spec)});
}

Task<std::int64_t> Command::write(std::int64_t offset, std::string_view bytes, bool last) {
  wire::Position taken;
  const auto attempt = [&](Guest& guest) -> Task<> {
    const auto stream = co_await guest.open(wire::WriteInput{id_, offset, last});
    co_await stream->write(bytes);
    stream->close_write();
    taken = co_await wire::read_reply<wire::Position>(*stream);
  };
  co_await persist(attempt);
  co_return taken.offset;
}

Task<> Command::signal(int number) {
  if (number < 1 || number > 64) fail(ErrorKind::invalid, "a signal is a number from 1 to 64");
  return call(wire::Signal{id_, number});
}

Task<> Command::terminate() {
  return call(wire::Terminate{id_});
}

Task<> Command::resize(wire::TerminalSize size) {
  validate(size);
  return call(wire::Resize{id_, size});
}

Task<> Command::sync() {
  std::optional<Error> failure;
  const auto attempt = [&](Guest& guest) -> Task<> {
    try {
      co_await guest.call(wire::Sync{});
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
      failure = error;
    }
  };
  co_await persist(attempt);
  if (!failure) co_return;
  // Its caches no longer agree with its disk, and only a new start replays the journal.
  co_await machine_->stop(fmt::format("it lost a write: {}", failure->what()));
  fail(failure->kind(), "{}", failure->what());
}

Task<> Command::follow(std::int64_t offset) {
  offset_ = acknowledged_ = offset;
  return persist([this](Guest& guest) { return attach(guest); }, need_);
}

Task<> Command::attach(Guest& guest) {
  const auto stream = std::shared_ptr(co_await guest.open(wire::ReadOutput{id_, offset_}));
  co_await wire::read_reply<wire::Done>(*stream);
  output_ = stream;
  if (acknowledged_ > 0) co_await acknowledge(acknowledged_);
}

Task<Output> Command::read() {
  std::optional<wire::Record> record;
  const auto attempt = [&](Guest& guest) -> Task<> {
    if (!output_) co_await attach(guest);
    try {
      record = co_await wire::read_record(*output_);
    } catch (const Error&) {
      output_.reset();
      throw;
    }
  };
  // What arrived on a connection that has since ended is still good, and needs no wake.
  try {
    if (output_) co_await attempt(*guest_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) throw;
  }
  if (!output_) co_await persist(attempt, need_);
  if (!record) fail(ErrorKind::protocol, "the machine ended a command's output without its exit");
  machine_->note_output(made_at_);
  co_return interpret(std::move(*record));
}

Output Command::interpret(wire::Record record) {
  switch (record.kind) {
    case wire::RecordKind::out:
    case wire::RecordKind::err:
      offset_ += std::ssize(record.payload);
      return Printed{record.kind == wire::RecordKind::err, std::move(record.payload)};
    case wire::RecordKind::gap: {
      const auto next = wire::decode_payload<wire::Position>(record.payload).offset;
      if (next <= offset_ || next > (1LL << 60)) break;
      return Lost{{next - std::exchange(offset_, next)}};
    }
    case wire::RecordKind::exit: return wire::decode_payload<wire::Exit>(record.payload);
    default: break;
  }
  fail(ErrorKind::protocol, "the machine sent a garbled record in a command's output");
}

Task<> Command::acknowledge(std::int64_t offset) {
  acknowledged_ = offset;
  try {
    if (const auto stream = output_) co_await stream->write(acknowledgement(offset));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next connection begins with it
  }
}

Task<> feed(Command command, ByteSource& input) {
  std::string buffer(128 << 10, '\0');
  std::int64_t offset = 0;
  for (std::size_t size = 1; size > 0;) {
    size = co_await input.read(buffer);
    try {
      offset = co_await command.write(offset, {buffer.data(), size}, size == 0);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict) throw;
      // It has stopped reading: it has all it needs, or its exit says why not.
      break;
    }
  }
  co_await forever();
}

Task<ScriptResult> run_script(std::shared_ptr<Machine> machine, std::string script, std::vector<std::string> arguments,
                              Bytes limit) {
  arguments.insert(arguments.begin(), {"sh", "-c", std::move(script), "sh"});
  auto command = co_await Command::on(std::move(machine), CommandId::generate());
  co_await command.start({.argv = std::move(arguments),
                          .environment = {{"GIT_TERMINAL_PROMPT", "0"}},
                          .overflow = wire::Overflow::block,
                          .ends_in_copies = true});
  co_await command.follow(0);
  for (ScriptResult result; true; co_await command.acknowledge(command.offset())) {
    const auto output = co_await command.read();
    if (const auto* printed = std::get_if<Printed>(&output)) {
      auto& kept = printed->is_error ? result.err : result.out;
      kept += printed->bytes.substr(0, limit.count - kept.size());
    } else if (const auto* exit = std::get_if<wire::Exit>(&output)) {
      result.code = exit->code;
      co_await command.sync();
      co_return result;
    }
  }
}

Task<ScriptResult> run_script(std::shared_ptr<Guest> guest, std::string script, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"sh", "-c", std::move(script), "sh"});
  const auto id = CommandId::generate();
  ScriptResult result{-1};
  const auto run = [&]() -> Task<> {
    co_await guest->call(wire::Start{id, {.argv = arguments, .directory = "/", .ends_in_copies = true}});
    const auto output = co_await guest->open(wire::ReadOutput{id});
    co_await wire::read_reply<wire::Done>(*output);
    while (const auto record = co_await wire::read_record(*output)) {
      if (record->kind == wire::RecordKind::err) result.err += record->payload.substr(0, 4096 - result.err.size());
      if (record->kind != wire::RecordKind::exit) continue;
      result.code = wire::decode_payload<wire::Exit>(record->payload).code;
      break;
    }
  };
  const auto end = [&]() -> Task<> {
    try {
      if (result.code < 0) co_await within(5s, "ending a script", guest->call(wire::Signal{id, 9}));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has gone with its machine
    }
  };
  co_await finally(run(), end());
  co_return result;
}

}  // namespace roost::machine
