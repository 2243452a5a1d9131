#pragma once

#include "session/runner.hpp"

namespace roost::session {

struct SessionRequest {
  std::string agent;
  machine::Spec machine;
};
BOOST_DESCRIBE_STRUCT(SessionRequest, (), (agent, machine))

struct NewSession {
  SessionId id;
  std::optional<MachineId> machine;
};
BOOST_DESCRIBE_STRUCT(NewSession, (), (id, machine))

BOOST_DEFINE_ENUM_CLASS(Activity, working, idle)

struct SessionInfo : NewSession {
  std::string agent;
  std::string title;  ///< The start of its first message.
  Activity state = Activity::idle;
  std::optional<TurnStatus> last_status;
  std::optional<machine::State> machine_state;
  Seq last_seq = 0;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(SessionInfo, (NewSession),
                      (agent, title, state, last_status, machine_state, last_seq, created_at, updated_at))

struct Receipt {
  Seq seq = 0;
  TurnNumber turn = 0;
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (seq, turn))

struct Cancellation {
  std::optional<TurnNumber> turn;  ///< Null if none was open.
};
BOOST_DESCRIBE_STRUCT(Cancellation, (), (turn))

/// A request that is repeated with the same key gets the first one's reply, and has no further effect.
using IdempotencyKey = std::optional<std::string>;

/// Puts what happens to a machine into its session's log.
machine::Observer observe_machines(EventLog& log);

class Sessions {
 public:
  explicit Sessions(const Services& services) : services_(services) {}

  /// Goes on with the turns that an earlier server left open.
  Task<> open();

  /// Stops working on turns, and leaves them for the next server.
  Task<> close();

  /// Its machine starts at its first use.
  Task<NewSession> create(UserId owner, SessionRequest request, IdempotencyKey key);

  /// When it returns, the message is on disk.
  Task<Receipt> post(UserId owner, SessionId id, std::string text, IdempotencyKey key);

  /// Asks the oldest open turn to end. Later ones still run.
  Task<Cancellation> cancel(UserId owner, SessionId id);

  /// With its log and its machine.
  Task<> remove(UserId owner, SessionId id);

  Task<SessionInfo> get(UserId owner, SessionId id) const;

  /// Newest first, from those made before the given time and id.
  Task<std::vector<SessionInfo>> list(UserId owner, std::pair<Time, std::string> before, std::int64_t limit) const;

 private:
  struct Active {
    Runner runner;
    Scope scope;
  };

  SessionInfo describe(const UserId& owner, const store::Row& row) const;
  std::shared_ptr<machine::Machine> machine_of(const UserId& owner, const SessionInfo& session) const;
  void activate(const SessionId& id);
  Task<> run(SessionId id, std::shared_ptr<Active> active);
  Task<> purge(UserId owner, SessionId id, std::optional<MachineId> machine);

  Services services_;
  std::map<SessionId, std::shared_ptr<Active>> active_;
  bool closed_ = false;
};

}  // namespace roost::session
