#pragma once

#include <variant>

#include "machine/machine.hpp"
#include "session/event_log.hpp"

namespace roost::session {

/// `interrupted` means that the machine died under the turn, so what it was doing may or may not have happened.
BOOST_DEFINE_ENUM_CLASS(TurnStatus, completed, failed, cancelled, interrupted)

/// The fields of `turn.finished`.
struct Outcome {
  TurnStatus status = TurnStatus::completed;
  std::optional<int> exit_code;
  std::optional<wire::Limit> limit;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(Outcome, (), (status, exit_code, limit, error))

/// What a command printed. The agent sees to it that this ends at the end of a character.
struct OutputBytes {
  bool is_error = false;
  std::string bytes;
};

using Entry = std::variant<NewEvent, OutputBytes>;

/// An agent's view of the turn that it works on.
class Turn {
 public:
  virtual ~Turn() = default;

  virtual const std::string& text() const = 0;

  /// What was last committed; null at first.
  virtual const Json& state() const = 0;

  /// Stores the entries and the state together, or neither. It waits while they cannot be, as on a full disk.
  virtual Task<> commit(std::vector<Entry> entries, Json state) = 0;

  virtual bool is_cancelled() const = 0;
  virtual Task<> until_cancelled() = 0;

  /// The session's machine; null if it was removed.
  virtual std::shared_ptr<machine::Machine> machine() const = 0;

  /// Wakes it, or a fresh one in its place. It waits for the host to have room, and gives nothing if the turn is
  /// cancelled first.
  virtual Task<std::optional<machine::Access>> wake_machine() = 0;
};

class Agent {
 public:
  virtual ~Agent() = default;

  /// Throws `invalid` for a message that it could never act on, so that the sender is told at once.
  virtual void check(std::string_view text) const = 0;

  /// After a crash it is called again for the same turn, and must go on from turn.state() without doing anything twice.
  /// An Error that it throws ends the turn: as `interrupted` if its kind is `gone`, and otherwise as `failed`.
  virtual Task<Outcome> run(Turn& turn) = 0;
};

using Agents = std::map<std::string, std::unique_ptr<Agent>>;

}  // namespace roost::session
