#pragma once

#include "session/runner.hpp"

namespace roost::session {

struct SessionRequest {
  std::string agent;
  machine::Spec machine;
  std::optional<std::string> repo;  ///< A URL to clone into /workspace.
  std::optional<std::string> repo_secret;
  std::optional<std::string> egress;  ///< The level of its machines.
};
BOOST_DESCRIBE_STRUCT(SessionRequest, (), (agent, machine, repo, repo_secret, egress))

struct NewSession {
  SessionId id;
  std::optional<MachineId> machine;
};
BOOST_DESCRIBE_STRUCT(NewSession, (), (id, machine))

BOOST_DEFINE_ENUM_CLASS(Activity, working, idle)

struct SessionInfo : NewSession {
  std::string agent;
  std::string title;  ///< The start of its first message.
  std::optional<std::string> repo;
  std::optional<std::string> branch;
  Activity state = Activity::idle;
  std::optional<TurnStatus> last_status;
  std::optional<machine::State> machine_state;
  Seq last_seq = 0;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(SessionInfo, (NewSession),
                      (agent, title, repo, branch, state, last_status, machine_state, last_seq, created_at, updated_at))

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

class Sessions {
 public:
  explicit Sessions(const Services& services) : services_(services) {}

  /// Goes on with the turns that an earlier server left open.
  Task<> open();

  /// Stops working on turns, and leaves them for the next server.
  Task<> close();

  /// Its machine starts at its first use.
  Task<NewSession> create(identity::Caller caller, SessionRequest request, IdempotencyKey key);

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

  Grants grants_for(const identity::Caller& caller, const SessionId& id, const SessionRequest& request) const;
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
