#pragma once

#include <variant>

#include "machine/machine.hpp"

namespace roost::machine {

struct Printed {
  bool is_error = false;  ///< It went to standard error.
  std::string bytes;
};

/// Output that the guest dropped before anyone read it.
struct Lost {
  Bytes size;
};

using Output = std::variant<Printed, Lost, wire::Exit>;

/// Throws `invalid` for what no process could be given.
void validate(const wire::CommandSpec& spec);

/// A handle on one command, which keeps its machine awake. Its calls carry on across a pause, and throw `gone` if the
/// machine stops. A new handle with the same ids, also in another server, is as good as the first.
class Command {
 public:
  /// With Need::command, to follow its output neither holds nor wakes a machine whose agent waits for a person.
  Command(std::shared_ptr<Machine> machine, CommandId id, BootId boot, Need need = Need::request);

  /// Wakes the machine, for a command in its present boot.
  static Task<Command> on(std::shared_ptr<Machine> machine, CommandId id);

  const CommandId& id() const { return id_; }

  /// Safe to repeat: init starts each id once.
  Task<> start(wire::CommandSpec spec);

  /// Returns how much input the command has now had. Safe to repeat.
  Task<std::int64_t> write(std::int64_t offset, std::string_view bytes, bool last);
  Task<> signal(int number);

  /// Ends all that the command started, politely at first. Safe to repeat.
  Task<> terminate();
  Task<> resize(wire::TerminalSize size);

  /// Makes what the machine has written so far safe from its death.
  Task<> sync();

  /// Begins to read output at `offset`, and acknowledges what is before it.
  Task<> follow(std::int64_t offset);
  Task<Output> read();
  std::int64_t offset() const { return offset_; }

  /// Lets the guest drop the output before `offset`.
  Task<> acknowledge(std::int64_t offset);

 private:
  using Attempt = std::function<Task<>(Guest&)>;

  Task<> persist(Attempt attempt, Need need = Need::request);
  template <class Message>
  Task<> call(Message message);
  Task<> attach(Guest& guest);
  Output interpret(wire::Record record);

  std::shared_ptr<Machine> machine_;
  Need need_;
  Hold hold_;
  CommandId id_;
  BootId boot_;
  Clock::time_point made_at_ = Clock::now();
  std::shared_ptr<Guest> guest_;
  std::shared_ptr<ByteStream> output_;
  std::int64_t offset_ = 0;
  std::int64_t acknowledged_ = 0;
};

/// Writes `input` to the command for as long as it reads. It never ends, so race it with the reading of the output.
Task<> feed(Command command, ByteSource& input);

/// What a script printed: the start of each stream.
struct ScriptResult {
  int code = 0;
  std::string out;
  std::string err;
};

/// Runs a short `sh` script of Roost's own to its end, as `user`. Text from elsewhere goes in `arguments`.
Task<ScriptResult> run_script(std::shared_ptr<Machine> machine, std::string script, std::vector<std::string> arguments,
                              Bytes limit = Bytes{4096});

/// The same, on one connection: it neither wakes a machine nor keeps it awake, and throws `disconnected` at a pause. It
/// gets none of the host's environment, and is ended if it is cancelled.
Task<ScriptResult> run_script(std::shared_ptr<Guest> guest, std::string script, std::vector<std::string> arguments);

}  // namespace roost::machine
