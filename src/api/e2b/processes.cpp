// The service process.Process: commands and terminals, by their pids in the sandbox.

#include <csignal>
#include <cstring>

#include "api/e2b/control.hpp"
#include "api/e2b/rpc.hpp"
#include "base/digest.hpp"
#include "machine/command.hpp"

namespace roost::api::e2b {
namespace {

using wire::CommandInfo;

struct Config {
  std::string cmd;
  std::vector<std::string> args;
  Labels envs;
  std::optional<std::string> cwd;
};
BOOST_DESCRIBE_STRUCT(Config, (), (cmd, args, envs, cwd))

/// What init keeps of a command for us, so that a fork and a later server know it too.
struct Label {
  Config config;
  std::optional<std::string> tag;
};
BOOST_DESCRIBE_STRUCT(Label, (), (config, tag))

std::string text_of(Label label) {
  const auto fits = [&] { return encode(label).size() <= wire::largest_label; };
  if (!fits()) label.config.envs.clear();
  if (!fits()) label.config = {printable(label.config.cmd, 200), {printable(join(label.config.args, " "), 1000)}};
  if (!fits()) fail(ErrorKind::invalid, "the tag is too long");
  return encode(label);
}

wire::TerminalSize size_of(Peek pty) {
  return {Control::field<int>(pty["size"], "rows").value_or(24), Control::field<int>(pty["size"], "cols").value_or(80)};
}

machine::Command handle_of(const Rpc& call, const CommandId& id) {
  return {call.visit.sandbox->machine, id, call.visit.access.boot};
}

/// One that has finished is found only by its pid.
Task<CommandInfo> find(const Rpc& call, Peek selector) {
  const auto pid = Control::field<int>(selector, "pid");
  for (const auto& one : co_await call.visit.guest().call(wire::ListCommands{pid})) {
    if (pid || wire::decode_payload<Label>(one.label).tag == selector["tag"].text()) co_return one;
  }
  if (pid) fail(ErrorKind::not_found, "process with pid {} not found", *pid);
  fail(ErrorKind::not_found, "process with tag '{}' not found", printable(selector["tag"].text(), 80));
}

Task<CommandInfo> find_running(const Rpc& call, Peek selector) {
  auto found = co_await find(call, selector);
  if (found.is_finished) fail(ErrorKind::not_found, "process with pid {} not found: it has ended", found.pid);
  co_return found;
}

Json end_of(const wire::Exit& exit, const machine::Spec& spec) {
  // In Go's words, which E2B's users see.
  const auto* name = exit.signal ? ::sigdescr_np(*exit.signal) : nullptr;
  const auto status = name != nullptr ? "signal: " + to_lower(name) : fmt::format("exit status {}", exit.code);
  JsonObject end{{"exitCode", exit.signal ? -1 : exit.code}, {"exited", !exit.signal}, {"status", status}};
  if (exit.code != 0) end["error"] = exit.limit ? spec.explain(*exit.limit) : status;
  return end;
}

Task<> stream_events(Rpc& call, machine::Command& command, const CommandInfo& info, Replies& replies) {
  call.visit.call.reset();
  const auto send_data = [&](bool is_error, std::string_view bytes) {
    const auto* stream = info.has_terminal ? "pty" : is_error ? "stderr" : "stdout";
    return replies.send(fmt::format(R"({{"event":{{"data":{{"{}":"{}"}}}}}})", stream, to_base64(bytes)));
  };
  co_await replies.send(fmt::format(R"({{"event":{{"start":{{"pid":{}}}}}}})", info.pid));
  for (;; co_await command.acknowledge(command.offset())) {
    const auto output = co_await command.read();
    if (const auto* printed = std::get_if<machine::Printed>(&output)) {
      co_await send_data(printed->is_error, printed->bytes);
    } else if (const auto* lost = std::get_if<machine::Lost>(&output)) {
      co_await send_data(true, fmt::format("[{} bytes of output were not kept]\n", lost->size.count));
    } else {
      const auto end = end_of(std::get<wire::Exit>(output), call.visit.sandbox->machine->record().spec);
      co_return co_await replies.send(fmt::format(R"({{"event":{{"end":{}}}}})", json_text(end)));
    }
  }
}

/// It costs a process in the sandbox, so the usual case goes without.
Task<std::string> directory_for(const Visit& visit, std::optional<std::string> wanted) {
  const auto& outfit = visit.sandbox->machine->record().outfit;
  if (!wanted && visit.user == outfit.user.value_or("user")) co_return outfit.directory.value_or("~");
  try {
    const auto entry = co_await visit.guest().call(wire::DescribeFile{visit.file(wanted.value_or(""))});
    if (entry.type == wire::FileType::folder) co_return entry.path;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  fail(ErrorKind::invalid, "cwd '{}' does not exist, or is not a folder", printable(wanted.value_or("~"), 200));
}

Task<> start(Rpc& call, Replies& replies) {
  const Label label{Control::field<Config>(Peek(call.message), "process").value_or(Config()),
                    Control::field<std::string>(Peek(call.message), "tag")};
  const auto& config = label.config;
  const auto& sandbox = *call.visit.sandbox;
  wire::CommandSpec spec{.argv = config.args,
                         .user = call.visit.user,
                         .directory = co_await directory_for(call.visit, config.cwd),
                         .environment = config.envs,
                         .input = !call["stdin"] || call["stdin"].is_true(),
                         .overflow = wire::Overflow::block_while_read};
  spec.argv.insert(spec.argv.begin(), config.cmd);
  if (call["pty"]) spec.terminal = size_of(call["pty"]);
  machine::validate(spec);
  spec.environment.merge(sandbox.machine->environment(call.visit.access.boot));
  spec.environment.merge(Labels{
      {"E2B_SANDBOX", "true"}, {"E2B_SANDBOX_ID", sandbox.id}, {"E2B_TEMPLATE_ID", sandbox.terms.template_name}});
  if (spec.environment.contains("PATH")) spec.environment["ROOST_PATH"] = spec.environment["PATH"];

  CommandInfo info{.command = CommandId::generate(), .has_terminal = spec.terminal.has_value()};
  auto command = handle_of(call, info.command);
  // Until it has had a reader, a command waits for one.
  const auto begin = [&]() -> Task<> {
    info.pid = (co_await call.visit.guest().call(wire::Start{info.command, spec, call.timeout, text_of(label)})).pid;
    co_await command.follow(0);
  };
  co_await uncancellable(within(1min, "starting the command", race(begin(), call.visit.until_cut())));
  co_await stream_events(call, command, info, replies);
}

Task<> connect(Rpc& call, Replies& replies) {
  const auto info = co_await find(call, call["process"]);
  const auto& metadata = call.visit.sandbox->terms.metadata;
  const bool replays_all = metadata.contains("roost.replay") && metadata.at("roost.replay") == "all";
  auto command = handle_of(call, info.command);
  co_await command.follow(replays_all ? 0 : info.acknowledged);
  co_await stream_events(call, command, info, replies);
}

Task<Json> list(Rpc& call) {
  boost::json::array processes;
  for (const auto& one : co_await call.visit.guest().call(wire::ListCommands{})) {
    auto process = to_json(wire::decode_payload<Label>(one.label));
    process.as_object()["pid"] = one.pid;
    processes.push_back(std::move(process));
  }
  co_return JsonObject{{"processes", std::move(processes)}};
}

Task<> write(const Rpc& call, CommandId command, std::string_view bytes, bool last) {
  do {
    const auto piece = bytes.substr(0, wire::largest_input.count);
    bytes.remove_prefix(piece.size());
    const auto stream = co_await call.visit.guest().open(wire::WriteInput{command, 0, last, true});
    co_await stream->write(piece);
    stream->close_write();
    co_await wire::read_reply<wire::Position>(*stream);
  } while (!bytes.empty());
}

std::string bytes_of(Peek input) {
  return from_base64(input["stdin"].text() + input["pty"].text());
}

Task<Json> send_input(Rpc& call) {
  co_await write(call, (co_await find_running(call, call["process"])).command, bytes_of(call["input"]), false);
  co_return JsonObject();
}

Task<Json> stream_input(Rpc& call, ByteSource& body) {
  std::optional<CommandId> command;
  while (const auto message = co_await read_message(body)) {
    const Peek event(*message);
    if (event["start"]) command = (co_await find_running(call, event["start"]["process"])).command;
    if (!event["data"]) continue;
    if (!command) fail(ErrorKind::invalid, "the stream must name its process first");
    co_await write(call, *command, bytes_of(event["data"]["input"]), false);
  }
  co_return JsonObject();
}

Task<Json> close_input(Rpc& call) {
  co_await write(call, (co_await find_running(call, call["process"])).command, "", true);
  co_return JsonObject();
}

Task<Json> send_signal(Rpc& call) {
  const auto given = call["signal"];
  const auto number = given == "SIGNAL_SIGKILL"   ? SIGKILL
                      : given == "SIGNAL_SIGTERM" ? SIGTERM
                                                  : given.integer().value_or(0);
  if (number != SIGKILL && number != SIGTERM)
    fail(ErrorKind::invalid, "the signal is SIGNAL_SIGKILL or SIGNAL_SIGTERM");
  co_await handle_of(call, (co_await find_running(call, call["process"])).command).signal(static_cast<int>(number));
  co_return JsonObject();
}

Task<Json> update(Rpc& call) {
  auto command = handle_of(call, (co_await find_running(call, call["process"])).command);
  if (call["pty"]) co_await command.resize(size_of(call["pty"]));
  co_return JsonObject();
}

constexpr std::string_view keep_alive = R"({"event":{"keepalive":{}}})";

constexpr auto methods =
    std::to_array<Method>({{.name = "Start", .streams_replies = start, .keep_alive = keep_alive},
                           {.name = "Connect", .streams_replies = connect, .keep_alive = keep_alive},
                           {.name = "StreamInput", .streams_requests = stream_input},
                           {"List", list},
                           {"SendInput", send_input},
                           {"CloseStdin", close_input},
                           {"SendSignal", send_signal},
                           {"Update", update}});

}  // namespace

std::span<const Method> process_methods() {
  return methods;
}

}  // namespace roost::api::e2b
