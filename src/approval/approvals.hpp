#pragma once

#include "store/database.hpp"

namespace roost::approval {

/// How far a yes reaches: this one time, all such cases on this machine, or all such cases.
BOOST_DEFINE_ENUM_CLASS(Reach, once, machine, always)

/// `withdrawn` is for a question that no longer matters.
BOOST_DEFINE_ENUM_CLASS(Status, open, approved, denied, withdrawn)

/// Its text names a user other than its owner, so the audit log has only its subject.
inline constexpr const char* budget_question = "budget";

struct Question {
  std::string kind;
  std::string subject;  ///< Two askings with the same machine, kind and subject are one question.
  std::string text;
  std::vector<Reach> scopes{Reach::once};
  std::optional<MachineId> machine;
  std::optional<SessionId> session;
  Json details;  ///< All that a yes would allow, where `text` has no room for it.
};
BOOST_DESCRIBE_STRUCT(Question, (), (kind, subject, text, scopes, machine, session, details))

struct Approval : Question {
  ApprovalId id;
  UserId owner;
  Status status = Status::open;
  std::optional<Reach> scope;
  bool late = false;                  ///< When the answer came, whoever asked had stopped waiting.
  bool blocks = false;                ///< Its session's agent waits for the answer, however long that takes.
  std::optional<std::string> answer;  ///< In the person's words.
  Time created_at;
  std::optional<Time> answered_at;
};
BOOST_DESCRIBE_STRUCT(Approval, (Question), (id, owner, status, scope, late, blocks, answer, created_at, answered_at))

/// Questions that wait for a person. Each is a row, so it outlives whoever asked, and the server.
class Approvals {
 public:
  /// Hears of an approval as it is raised and as it is settled, in the transaction that does so.
  using Observer = std::function<void(store::Transaction&, const Approval&)>;

  static store::Schema schema();

  explicit Approvals(store::Database& database) : database_(database) {}

  void observe(Observer observer) { observers_.push_back(std::move(observer)); }

  /// Raises the question unless it is open already, and waits for an answer for up to `patience`. A late yes for one
  /// time answers the next asking, and a no answers those of the next ten minutes, so that a retry does not nag.
  /// Throws `busy` if the machine has too many open.
  Task<Approval> ask(UserId owner, Question question, Duration patience);

  /// Raises one that blocks, as part of the caller's transaction. The caller stores the id, and so can wait again after
  /// a crash.
  void pose(store::Transaction& sql, const UserId& owner, const ApprovalId& id, const Question& question);
  Task<Approval> until_settled(UserId owner, ApprovalId id);

  /// It changes whenever one is raised or settled.
  std::int64_t version() const { return version_; }
  Task<> until_changed(std::int64_t version);

  /// Whether one that blocks is open in that session.
  static bool is_blocked(store::Transaction& sql, const SessionId& session);

  /// With no scope, it is a no. Throws `conflict` unless this is the first answer.
  Task<Approval> answer(UserId owner, ApprovalId id, std::optional<Reach> scope,
                        std::optional<std::string> words = std::nullopt);

  /// Withdraws those of the owner's open ones that no longer matter.
  void withdraw(store::Transaction& sql, const UserId& owner, const std::function<bool(const Approval&)>& is_moot);

  Task<Approval> get(UserId owner, ApprovalId id) const;

  /// Newest first, from those made before the given time and id.
  Task<std::vector<Approval>> list(UserId owner, std::optional<Status> status, std::pair<Time, std::string> before,
                                   std::int64_t limit) const;

 private:
  /// All who now wait on one question share one of these, so a thousand of them cost one transaction.
  struct Vigil {
    std::optional<Approval> approval;
    bool is_being_raised = false;
    bool is_being_answered = false;
    Condition changed;

    /// Sets the flag for as long as the result lives.
    std::shared_ptr<void> while_set(bool Vigil::* flag);
  };
  using Key = std::tuple<UserId, std::optional<MachineId>, std::string, std::string>;

  static Key key_of(const UserId& owner, const Question& question);
  std::shared_ptr<Vigil> join_vigil(const UserId& owner, const Question& question);
  std::shared_ptr<Vigil> find_vigil(const Approval& approval) const;
  Approval raise(store::Transaction& sql, const UserId& owner, const Question& question);
  void insert(store::Transaction& sql, const Approval& approval);
  void announce(store::Transaction& sql, const Approval& approval);
  void settle(store::Transaction& sql, Approval& approval);

  store::Database& database_;
  std::vector<Observer> observers_;
  std::map<Key, std::weak_ptr<Vigil>> vigils_;
  std::int64_t version_ = 0;
  Condition changed_;
  Mutex turn_;  ///< So that whether anyone waits does not change while an answer is written.
};

}  // namespace roost::approval
