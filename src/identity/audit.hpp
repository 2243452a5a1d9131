#pragma once

#include <list>

#include "store/database.hpp"

namespace roost::identity {

/// One decision. It names secrets, and never holds one, nor a body, a header or a query.
struct AuditEntry {
  std::string type;
  std::string decision;
  std::optional<MachineId> machine;
  std::optional<std::string> host;
  std::optional<int> port;
  std::optional<std::string> method;
  std::optional<std::string> path;
  std::optional<std::string> rule;
  std::vector<std::string> secrets;
  std::optional<int> status;
  Bytes sent;
  Bytes received;
  std::optional<std::string> detail;
  bool open = false;  ///< It was still going on. A later record with the same `began` has the totals.
  Time began = now();
  std::optional<UserId> actor;  ///< Of an administrative act.

  // Of a record that says that older ones were removed: the last of those, and its hash.
  std::optional<std::int64_t> removed_through;
  std::optional<std::string> removed_hash;
};
BOOST_DESCRIBE_STRUCT(AuditEntry, (),
                      (type, decision, machine, host, port, method, path, rule, secrets, status, sent, received, detail,
                       open, began, actor, removed_through, removed_hash))

struct AuditRecord : AuditEntry {
  std::int64_t seq = 0;
  UserId user;
  Time time;
  std::string hash;  ///< Of the hash before it, and this record as it is stored.
};
BOOST_DESCRIBE_STRUCT(AuditRecord, (AuditEntry), (seq, user, time, hash))

struct AuditQuery {
  std::optional<std::string> type;
  std::optional<MachineId> machine;
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  std::int64_t limit = 100;
};

struct AuditCheck {
  bool intact = true;
  std::int64_t records = 0;  ///< The number of the last that is whole, with all before it.
  std::string hash;          ///< Of that one.
  std::int64_t removed = 0;  ///< How many of those are past their retention, and gone.
};
BOOST_DESCRIBE_STRUCT(AuditCheck, (), (intact, records, hash))

/// A chain of records for each user. Traffic's are written in batches, so a request does not wait for the disk.
class AuditLog {
  struct Pending {
    UserId user;
    AuditEntry entry;
    bool is_announced = false;
  };

 public:
  /// An entry that is being filled in. It is recorded when this is destroyed, and also once before that if it lasts
  /// more than a second: a crash must not hide a stream that ran for an hour. One with no decision is dropped.
  class Draft {
   public:
    Draft(AuditLog& log, UserId user, AuditEntry entry);
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() { finish(); }

    /// Each ends it early; after that, it has no entry.
    void finish();
    void discard();

    AuditEntry& operator*() const { return pending_->entry; }
    AuditEntry* operator->() const { return &pending_->entry; }

   private:
    AuditLog& log_;
    std::list<Pending>::iterator pending_;
  };

  static store::Schema schema();

  explicit AuditLog(store::Database& database) : database_(database) {}

  /// For a change that is recorded together with its entry.
  static void append(store::Transaction& sql, const UserId& user, const AuditEntry& entry);

  /// In the actor's chain, and in the installation's, which outlasts the actor.
  static void append_act(store::Transaction& sql, const UserId& actor, AuditEntry entry);

  /// For an act that has no transaction of its own. If the disk is full, the record waits in RAM.
  Task<> record_act(UserId actor, AuditEntry entry);

  /// Hears of each entry of traffic as it ends.
  void observe(std::function<void(const UserId&, const AuditEntry&)> observer) { observer_ = std::move(observer); }

  /// Writes batches until it is cancelled.
  Task<> run();
  Task<> flush();

  /// Traffic waits here while records cannot be written, instead of passing unrecorded.
  Task<> until_room();

  /// Newest first.
  Task<std::vector<AuditRecord>> list(UserId user, AuditQuery query);
  Task<AuditCheck> verify(UserId user);

  /// Everyone who has a chain.
  Task<std::vector<UserId>> owners() const;

  /// Removes each chain's records from before that time, and adds one that says where it now begins.
  Task<> remove_before(Time time);

 private:
  void announce_lasting();

  store::Database& database_;
  std::function<void(const UserId&, const AuditEntry&)> observer_;
  std::list<Pending> drafts_;
  std::vector<Pending> queue_;
  Condition has_work_;
  Condition flushed_;
  Mutex flushing_;
  Mutex trimming_;
};

}  // namespace roost::identity
