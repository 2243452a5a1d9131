#pragma once

#include "session/runner.hpp"

namespace roost::session {

struct SessionRequest : Options {
  std::string agent;
  machine::Spec machine;
  std::optional<std::string> repo;  ///< A URL to clone into /workspace.
  std::optional<std::string> repo_secret;
  std::optional<std::string> egress;  ///< The level of its machines.
  std::optional<bool> needs_machine;  ///< At once, to copy files into, though its agent may need none yet.
  std::optional<std::string> project;
  std::optional<std::string> branch;  ///< Of the repository, to start from.
};
BOOST_DESCRIBE_STRUCT(SessionRequest, (Options),
                      (agent, machine, repo, repo_secret, egress, needs_machine, project, branch))

struct NewSession {
  SessionId id;
  std::optional<MachineId> machine;
  std::string agent;
};
BOOST_DESCRIBE_STRUCT(NewSession, (), (id, machine, agent))

BOOST_DEFINE_ENUM_CLASS(Activity, working, idle)

struct SessionInfo : NewSession, Options {
  std::optional<SessionId> parent;  ///< The session whose sub-task it is.
  std::string title;                ///< The start of its first message.
  std::optional<std::string> repo;
  std::optional<std::string> branch;
  std::optional<std::string> project;
  Activity state = Activity::idle;
  std::optional<TurnStatus> last_status;
  std::optional<machine::State> machine_state;
  Seq last_seq = 0;
  Time created_at;
  Time updated_at;
};
BOOST_DESCRIBE_STRUCT(SessionInfo, (NewSession, Options),
                      (parent, title, repo, branch, project, state, last_status, machine_state, last_seq, created_at,
                       updated_at))

struct Workplace {
  SessionInfo info;
  Grants grants;
  std::shared_ptr<machine::Machine> machine;  ///< Null if it has none now.
};

struct Cancellation {
  std::optional<TurnNumber> turn;  ///< Null if none was open.
};
BOOST_DESCRIBE_STRUCT(Cancellation, (), (turn))

class Sessions {
 public:
  explicit Sessions(const Services& services) : services_(services) {}

  /// Goes on with the turns that an earlier server left open.
  Task<> open();

  /// Stops working on turns, and leaves them for the next server.
  Task<> close();

  /// Its machine starts at its first use.
  Task<NewSession> create(identity::Caller caller, SessionRequest request, IdempotencyKey key);

  /// For a sub-task: like its parent, but with a disposable machine and a branch of its own.
  Task<NewSession> create_child(Facts parent, Options options, std::string key);

  /// A new session like this one, with an empty log and a branch of its own, on a fork of its machine.
  Task<NewSession> fork(UserId owner, SessionId id, std::optional<CheckpointId> checkpoint, IdempotencyKey key);

  /// Options that are not given stay as they are.
  Task<SessionInfo> change(UserId owner, SessionId id, Options options);

  /// Throws for a message that post() would refuse.
  Task<> check(UserId owner, SessionId id, std::string text) const;

  /// When it returns, the message is on disk.
  Task<Receipt> post(UserId owner, SessionId id, NewMessage message, IdempotencyKey key);

  /// For Approvals::observe().
  void hear(store::Transaction& sql, const approval::Approval& approval);

  /// Asks the oldest open turn to end. Later ones still run.
  Task<Cancellation> cancel(UserId owner, SessionId id);

  /// With its log and its machine.
  Task<> remove(UserId owner, SessionId id);

  /// Those that have had no event since then, and to which nothing is due. Their machines stay.
  Task<std::vector<std::pair<UserId, SessionId>>> remove_quiet_since(Time time);

  Task<SessionInfo> get(UserId owner, SessionId id) const;
  Task<Workplace> workplace(UserId owner, SessionId id) const;
  const Attachments& attachments() const { return services_.attachments; }

  /// Newest first, from those made before the given time and id.
  Task<std::vector<SessionInfo>> list(UserId owner, std::pair<Time, std::string> before, std::int64_t limit) const;

  /// Those with an open turn, and then those with the latest events.
  Task<std::vector<SessionInfo>> recent(UserId owner, std::int64_t limit) const;

 private:
  struct Active {
    Runner runner;
    Scope scope;
  };

  Task<NewSession> insert(Facts facts, Options options, bool needs_machine, IdempotencyKey key, std::string hash);
  NewSession insert_row(store::Transaction& sql, const Facts& facts, const Options& options,
                        const std::optional<machine::Record>& machine, const IdempotencyKey& key,
                        const std::string& hash);
  Task<Grants> grants_for(identity::Caller caller, SessionId id, SessionRequest request) const;
  void fill_from_project(const UserId& owner, SessionRequest& request) const;
  SessionInfo describe(const UserId& owner, const store::Row& row) const;
  std::vector<SessionInfo> describe(const UserId& owner, const std::vector<store::Row>& rows) const;
  std::shared_ptr<machine::Machine> machine_of(const UserId& owner, const SessionInfo& session) const;
  void activate(const SessionId& id);
  Task<> run(SessionId id, std::shared_ptr<Active> active);
  Task<> purge(UserId owner, SessionId id, std::optional<MachineId> machine);

  Services services_;
  std::map<SessionId, std::shared_ptr<Active>> active_;
  bool closed_ = false;
};

}  // namespace roost::session
