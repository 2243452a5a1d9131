#pragma once

#include <variant>

#include "project/definition.hpp"
#include "session/inbox.hpp"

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

/// What each machine of a session is given.
struct Grants {
  std::optional<gateway::Repository> repository;
  std::optional<std::string> level;
  std::optional<project::Terms> project;
};
BOOST_DESCRIBE_STRUCT(Grants, (), (repository, level, project))

/// What the user can change while a session lasts.
struct Options {
  std::optional<std::string> model;
  std::optional<bool> ask;  ///< For an approval before each edit and command, though they stay in the machine.
  std::optional<std::string> mode;
};
BOOST_DESCRIBE_STRUCT(Options, (), (model, ask, mode))

/// What never changes.
struct Facts {
  SessionId id;
  UserId owner;
  std::string agent;
  std::optional<SessionId> parent;
  machine::Spec machine_spec;
  Grants grants;
};

/// An agent's view of the turn that it works on.
class Turn {
 public:
  virtual ~Turn() = default;

  virtual const Facts& session() const = 0;
  virtual TurnNumber number() const = 0;
  virtual const Message& message() const = 0;

  /// As they are now.
  virtual Task<Options> options() const = 0;

  /// What was last committed; null at first.
  virtual const Json& state() const = 0;

  /// Stores the entries, the state and what `also` writes together, or none. It waits while they cannot be, as on a
  /// full disk.
  virtual Task<> commit(std::vector<Entry> entries, Json state, store::Work also) = 0;
  Task<> commit(std::vector<Entry> entries, Json state) { return commit(std::move(entries), std::move(state), {}); }

  virtual bool is_cancelled() const = 0;
  virtual Task<> until_cancelled() = 0;

  /// Ends once a person's later message waits behind this turn.
  virtual Task<> until_user_writes() = 0;

  /// Of its latest machine, which may have been removed since.
  virtual std::optional<MachineId> machine_id() const = 0;

  /// The session's machine; null if it has none yet, or it was removed.
  virtual std::shared_ptr<machine::Machine> machine() const = 0;

  /// Wakes it, or a fresh one in its place. It waits for the host to have room, and gives nothing if the turn is
  /// cancelled first.
  virtual Task<std::optional<machine::Access>> wake_machine() = 0;
};

class Agent {
 public:
  virtual ~Agent() = default;

  /// Throws `invalid` for a message that it could never act on, so that the sender is told at once.
  virtual void check(std::string_view /*text*/) const {}

  /// The same for options.
  virtual Task<> check_options(UserId owner, Options options) = 0;

  /// Adds what it needs to the machine of a new session. Returns whether that machine is to be made now, and not at
  /// its first use, which it must be if `is_needed`.
  virtual Task<bool> equip(UserId owner, machine::Spec& machine, bool is_needed) = 0;

  /// After a crash it is called again for the same turn, and must go on from turn.state() without doing anything twice.
  /// An Error that it throws ends the turn: as `interrupted` if its kind is `gone`, and otherwise as `failed`.
  virtual Task<Outcome> run(Turn& turn) = 0;
};

class Agents {
 public:
  virtual ~Agents() = default;

  /// Throws `invalid`, naming those that there are.
  virtual std::shared_ptr<Agent> find(const std::string& name) = 0;

  /// For a session that names none.
  virtual std::string usual() const = 0;
};

}  // namespace roost::session
