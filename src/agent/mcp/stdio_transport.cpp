// MCP over the standard streams of a program in a machine. Between requests nothing holds the machine, so it pauses.

#include "agent/mcp/client.hpp"
#include "machine/command.hpp"

namespace roost::agent {
namespace {

constexpr std::size_t longest_line = 16 << 20;

class StdioTransport final : public Transport {
 public:
  explicit StdioTransport(StdioProgram program) : program_(std::move(program)) {}

  bool is_parallel() const override { return false; }
  void forget() override { process_.reset(); }

  Task<bool> connect() override {
    if (process_ && process_->machine->record().boot == process_->boot) {
      // The user may have paused it, and now has a use for it.
      if ((co_await process_->machine->use()).boot == process_->boot) co_return false;
    }
    process_.reset();
    const auto machine = co_await program_.prepare();
    const auto access = co_await machine->use();
    Process next{machine, CommandId::generate(), access.boot};
    wire::CommandSpec spec{.argv = program_.command,
                           .environment = program_.environment,
                           .input = true,
                           .overflow = wire::Overflow::block};
    for (const auto& [name, stand_in] : machine->environment(access.boot)) {
      for (auto& entry : spec.environment) entry.second = replace_all(entry.second, "${" + name + "}", stand_in);
    }
    co_await machine::Command(machine, next.command, next.boot).start(spec);
    process_ = std::move(next);
    co_return true;
  }

  /// Whatever ends it early, nobody knows how far the streams have come, so the next request gets a new process.
  Task<std::optional<Json>> exchange(Json message) override {
    auto process = std::exchange(process_, std::nullopt).value();
    machine::Command command(process.machine, process.command, process.boot);
    co_await command.follow(process.read);
    bool is_sent = true;
    try {
      co_await send(command, process, message);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict) throw;
      is_sent = false;
    }
    // It ended while it was idle. One that ends as it starts has something to say, which receive() finds.
    if (!is_sent && Peek(message)["method"].text().starts_with("tools/")) co_return std::nullopt;
    Json response;
    if (Peek(message)["id"]) response = co_await receive(command, process, message.at("id"));
    process.read = command.offset();
    process_ = std::move(process);
    co_return response;
  }

 private:
  struct Process {
    std::shared_ptr<machine::Machine> machine;
    CommandId command;
    BootId boot;
    std::int64_t read = 0;
    std::int64_t written = 0;
    std::string pending;
  };

  static Task<> send(machine::Command& command, Process& process, Json message) {
    const auto line = json_text(message) + "\n";
    for (std::string_view rest = line; !rest.empty();) {
      const auto piece = rest.substr(0, wire::largest_input.count / 2);
      process.written = co_await command.write(process.written, piece, false);
      rest.remove_prefix(piece.size());
    }
  }

  static Task<Json> receive(machine::Command& command, Process& process, Json id) {
    std::string complaints;
    while (true) {
      for (std::size_t end = 0; (end = process.pending.find('\n')) != std::string::npos;) {
        const auto json = try_parse_json(std::string_view(process.pending).substr(0, end)).value_or(nullptr);
        process.pending.erase(0, end + 1);
        const Peek message(json);
        if (!message["method"] && message["id"].json() == id) co_return json;
        if (!message["method"] || !message["id"]) continue;
        JsonObject reply{{"jsonrpc", "2.0"}, {"id", message["id"].json()}};
        if (message["method"] == "ping") {
          reply["result"] = JsonObject();
        } else {
          reply["error"] = JsonObject{{"code", -32601}, {"message", "Method not found"}};
        }
        co_await send(command, process, reply);
      }
      if (process.pending.size() > longest_line)
        fail(ErrorKind::protocol, "the tool server printed a line of over 16M");

      const auto output = co_await command.read();
      if (const auto* exit = std::get_if<wire::Exit>(&output)) {
        fail(ErrorKind::unavailable, "the tool server exited with {}: {}", exit->code, printable(trim(complaints)));
      }
      if (const auto* printed = std::get_if<machine::Printed>(&output))
        (printed->is_error ? complaints : process.pending) += printed->bytes;
      complaints.erase(0, complaints.size() - std::min<std::size_t>(complaints.size(), 1000));
      co_await command.acknowledge(command.offset());
    }
  }

  StdioProgram program_;
  std::optional<Process> process_;
};

}  // namespace

std::unique_ptr<Transport> make_stdio_transport(StdioProgram program) {
  return std::make_unique<StdioTransport>(std::move(program));
}

}  // namespace roost::agent
