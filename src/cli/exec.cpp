#include <unistd.h>

#include <csignal>

#include "api/command_record.hpp"
#include "base/digest.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/terminal.hpp"
#include "http/sse.hpp"

namespace roost::cli {
namespace {

/// A command in a machine, joined to our standard streams and signals. It rides out a restart of the server.
class RemoteCommand {
 public:
  RemoteCommand(std::string path, bool as_json) : path_(std::move(path)), as_json_(as_json) {
    reconnection_.connected();
  }

  Task<int> run(SignalWatcher& signals, bool has_terminal) {
    try {
      co_await race(reconnection_.persist([this] { return read_output(); }),
                    race(write_input(), pass_signals(signals, has_terminal)));
    } catch (const OutputClosed&) {
      code_ = std::nullopt;
    }
    // As in a pipeline on this host.
    if (!code_) co_await send_signal(SIGPIPE);
    co_return code_.value_or(128 + SIGPIPE);
  }

 private:
  Task<> read_output() {
    const auto response = co_await request({.target = fmt::format("{}/output?offset={}", path_, output_offset_)});
    reconnection_.connected();
    http::LineReader reader(*response);
    while (const auto line = co_await reader.next_line()) {
      const auto record = decode<api::CommandRecord>(*line);
      if (record.type == "error") throw Error(ErrorKind::gone, printable(record.error.value_or("")));
      if (record.lost) fail(ErrorKind::gone, "{} of the command's output was lost", to_string(*record.lost));
      if (as_json_) {
        co_await pass_on(false, *line + "\n");
      } else if (record.data) {
        co_await pass_on(record.type == "stderr", from_base64(*record.data));
      }
      output_offset_ = record.offset;
      if (record.type != "exit") continue;
      if (record.error) say("roost: " + printable(*record.error));
      code_ = record.code.value_or(0) & 0xFF;
      co_return;
    }
    fail(ErrorKind::disconnected, "the server ended the stream");
  }

  Task<> write_input() {
    FdStream input(open_standard_input());
    std::string buffer(wire::largest_input.count, '\0');
    try {
      for (std::size_t offset = 0, size = 1; size > 0; offset += size) {
        size = co_await input.read(buffer);
        const http::ClientRequest post{.method = "POST",
                                       .target = fmt::format("{}/input?offset={}&last={}", path_, offset, size == 0),
                                       .body = buffer.substr(0, size)};
        co_await reconnection_.persist([&] { return send_when_there_is_room(post); });
      }
    } catch (const Error& error) {
      // It stopped reading, or it is gone, and then its output tells why.
      const auto kind = error.kind();
      if (kind != ErrorKind::conflict && kind != ErrorKind::gone && kind != ErrorKind::not_found) throw;
    }
    co_await forever();
  }

  static Task<> send_when_there_is_room(const http::ClientRequest& post) {
    while (true) {
      try {
        co_await read_json(co_await request(post));
        co_return;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::no_space && error.kind() != ErrorKind::busy) throw;
      }
      co_await sleep_for(500ms);
    }
  }

  Task<> pass_signals(SignalWatcher& signals, bool has_terminal) {
    for (int interrupts = 0;;) {
      const int number = co_await signals.next();
      if (number == SIGWINCH) {
        if (has_terminal) co_await resize();
      } else {
        // A program that ignores them must not trap its user.
        co_await send_signal(++interrupts < 3 ? number : SIGKILL);
      }
    }
  }

  Task<> resize() {
    try {
      co_await call("POST", path_ + "/resize", to_json(terminal_size()));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not worth ending the command for
    }
  }

  Task<> send_signal(int number) { co_await call("POST", path_ + "/signal", to_json(api::SignalRequest{number})); }

  std::string path_;
  bool as_json_;
  Reconnection reconnection_;
  std::int64_t output_offset_ = 0;
  std::optional<int> code_;
};

Task<int> execute(const Invocation& invocation, std::vector<std::string> argv, bool with_terminal) {
  wire::CommandSpec spec{.argv = std::move(argv), .input = true, .overflow = wire::Overflow::block};
  spec.user = invocation.find("--user").value_or(spec.user);
  spec.directory = require_utf8(invocation.find("--directory").value_or(spec.directory));
  for (const auto& argument : spec.argv) require_utf8(argument);
  for (const auto& pair : invocation.all("--env")) {
    const auto equals = require_utf8(pair).find('=');
    if (equals == std::string::npos) fail(ErrorKind::invalid, "--env takes NAME=VALUE, not '{}'", printable(pair, 40));
    spec.environment[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  if (with_terminal) spec.terminal = terminal_size();

  const auto commands = co_await machine_path(invocation) + "/commands";
  const auto started = from_json<api::NewCommand>(co_await call("POST", commands, to_json(spec)));
  SignalWatcher signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH});
  std::optional<RawTerminal> raw;
  if (with_terminal && ::isatty(STDIN_FILENO) == 1) raw.emplace();
  co_return co_await RemoteCommand(commands + "/" + started.id.str(), invocation.wants_json())
      .run(signals, with_terminal);
}

}  // namespace

void add_exec_commands(std::vector<Command>& commands) {
  constexpr int roost_failed = 125;
  std::vector<Option> options{{"ID", "The machine, or its session"},
                              {"--user NAME", "Who runs it [user]"},
                              {"--directory DIR", "Where [/workspace]"},
                              {"--env NAME=VALUE...", "Set a variable"}};
  commands.push_back(
      {"machine shell", "Open a shell in a machine", options,
       [](const Invocation& given) { return execute(given, {"bash", "-l"}, ::isatty(STDIN_FILENO) == 1); },
       roost_failed});

  options.insert(options.end(),
                 {{"--tty", "Give it a terminal"}, {"COMMAND...", "The program and its arguments, after --"}});
  commands.push_back(
      {"machine exec", "Run a command in a machine, with this one's input, output and exit code", options,
       [](const Invocation& given) { return execute(given, given.all("COMMAND"), given.has("--tty")); }, roost_failed});
}

}  // namespace roost::cli
