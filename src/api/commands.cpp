#include "api/command_record.hpp"
#include "api/departure.hpp"
#include "api/routes.hpp"
#include "base/digest.hpp"
#include "machine/command.hpp"

namespace roost::api {
namespace {

using machine::Command;

Task<Command> command_of(const Call& call, const machine::Machines& machines) {
  return Command::on(machine_of(call, machines), call.id<CommandId>("command"));
}

CommandRecord describe(const machine::Output& output, const machine::Spec& spec) {
  if (const auto* printed = std::get_if<machine::Printed>(&output)) {
    return {.type = printed->is_error ? "stderr" : "stdout", .data = to_base64(printed->bytes)};
  }
  if (const auto* lost = std::get_if<machine::Lost>(&output)) return {.type = "gap", .lost = lost->size};
  const auto& exit = std::get<wire::Exit>(output);
  CommandRecord record{.type = "exit", .code = exit.code, .signal = exit.signal, .limit = exit.limit};
  if (exit.limit) record.error = spec.explain(*exit.limit);
  return record;
}

Task<> stream_output(std::shared_ptr<Command> command, machine::Spec spec, ByteSink& client) {
  for (CommandRecord record; record.type != "exit" && record.type != "error";) {
    try {
      record = describe(co_await command->read(), spec);
    } catch (const Error& error) {
      record = {.type = "error", .error = error.what()};
    }
    record.offset = command->offset();
    co_await client.write(encode(record) + "\n");
    co_await command->acknowledge(record.offset);
  }
}

}  // namespace

void add_command_routes(Router& router, machine::Machines& machines) {
  const std::string commands = "/machines/{id}/commands";

  router.add("POST", commands, "Start a command; it runs whether or not anyone reads its output")
      .takes<wire::CommandSpec>()
      .reply(
          [&](Call& call) -> Task<NewCommand> {
            const auto spec = co_await call.body<wire::CommandSpec>();
            machine::validate(spec);
            auto command = co_await Command::on(machine_of(call, machines), CommandId::generate());
            co_await command.start(spec);
            co_return NewCommand{command.id()};
          },
          201);

  router.add("GET", commands + "/{command}/output", "Follow a command's output to its exit, one JSON value a line")
      .query("offset", "Where to begin, in bytes of both streams together.")
      .gives("application/x-ndjson", schema_of<CommandRecord>())
      .handle([&](Call& call) -> Task<http::Response> {
        const auto spec = machine_of(call, machines)->record().spec;
        const auto command = std::make_shared<Command>(co_await command_of(call, machines));
        co_await command->follow(call.count("offset").value_or(0));
        co_return http::stream_response(
            "application/x-ndjson", [command, spec](ByteSink& client) { return stream_output(command, spec, client); });
      });

  router.add("POST", commands + "/{command}/input", "Write up to 1 MiB to a command's standard input")
      .query("offset", "Where these bytes begin. Those that the command already has are skipped.")
      .query("last", "`true` closes the input afterwards.")
      .takes("application/octet-stream")
      .reply([&](Call& call) -> Task<wire::Position> {
        const auto bytes = co_await call.request.read_body(wire::largest_input);
        auto command = co_await command_of(call, machines);
        wire::Position taken;
        const auto write = [&]() -> Task<> {
          taken.offset = co_await command.write(call.count("offset").value_or(0), bytes, call.query("last") == "true");
        };
        co_await while_client_waits(call, write());
        co_return taken;
      });

  router.add("POST", commands + "/{command}/signal", "Signal every process that a command started")
      .takes<SignalRequest>()
      .reply([&](Call& call) -> Task<Nothing> {
        const auto request = co_await call.body<SignalRequest>();
        co_await (co_await command_of(call, machines)).signal(request.signal);
        co_return Nothing{};
      });

  router.add("POST", commands + "/{command}/resize", "Resize a command's terminal")
      .takes<wire::TerminalSize>()
      .reply([&](Call& call) -> Task<Nothing> {
        const auto size = co_await call.body<wire::TerminalSize>();
        co_await (co_await command_of(call, machines)).resize(size);
        co_return Nothing{};
      });
}

}  // namespace roost::api
