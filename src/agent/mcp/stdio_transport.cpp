// MCP over the standard streams of a program in a machine. Between requests nothing holds the machine, so it pauses.

#include "agent/mcp/client.hpp"
#include "machine/command.hpp"

namespace roost::agent {
namespace {

constexpr std::size_t longest_line = 16 << 20;

std::string with_stand_ins(std::string text, const machine::Environment& stand_ins) {
  for (const auto& [name, stand_in] : stand_ins)
    text = replace_all(std::move(text), fmt::format("${{{}}}", name), stand_in);
  const auto at = text.find("${");
  if (at == std::string::npos) return text;
  fail(ErrorKind::invalid, "there is no secret '{0}'; `roost secret set {0} --host HOST` stores one",
       printable(text.substr(at + 2, text.find('}', at) - at - 2), 70));
}

/// Takes the whole lines out of `text`. Many servers print their logs among their messages.
std::vector<Json> take_messages(std::string& text) {
  std::vector<Json> messages;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
    const auto line = trim(std::string_view(text).substr(start, end - start));
    if (auto json = line.starts_with('{') ? try_parse_json(line) : std::nullopt) messages.push_back(std::move(*json));
  }
  text.erase(0, start);
  return messages;
}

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
                           .overflow = wire::Overflow::block,
                           .ends_in_copies = true};
    const auto stand_ins = machine->environment(access.boot);
    for (auto& [name, text] : spec.environment) text = with_stand_ins(text, stand_ins);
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
      std::optional<Json> response;
      for (const auto& json : take_messages(process.pending)) {
        const Peek message(json);
        if (!message["method"] && message["id"].json() == id) response = json;
        if (const auto reply = reply_to(message)) co_await send(command, process, *reply);
      }
      if (response) co_return std::move(*response);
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
