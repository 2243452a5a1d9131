#pragma once

#include "memory/timeline/pages.hpp"
#include "memory/timeline/settings.hpp"
#include "memory/vaults.hpp"
#include "model/client.hpp"

namespace roost::memory {

struct Ingested {
  std::int64_t added = 0;
  std::int64_t repeated = 0;
};
BOOST_DESCRIBE_STRUCT(Ingested, (), (added, repeated))

struct Condensed {
  std::int64_t written = 0;
  std::int64_t removed = 0;
  std::vector<std::string> updated;        ///< Entities and workstreams.
  std::vector<std::string> left;           ///< Summaries that are out of date, and that someone has edited.
  std::optional<std::string> model_error;  ///< Extraction took its place.
  bool dropped_history = false;
};
BOOST_DESCRIBE_STRUCT(Condensed, (), (written, removed, updated, left, model_error, dropped_history))

/// What happened when, for every user: turns and messages as they come, and summaries as periods end.
class Timeline {
 public:
  struct Parts {
    store::Database& database;
    Vaults& vaults;
    const model::Models& models;
    const model::Client& client;
  };

  static store::Schema schema();

  explicit Timeline(const Parts& parts);
  ~Timeline();

  /// Until it is cancelled.
  Task<> run();

  /// Once the transaction commits, the turn reaches the vault exactly once.
  void record(store::Transaction& sql, const UserId& owner, const timeline::FinishedTurn& turn);

  /// When it returns, each turn that has finished is in the vault.
  Task<> flush(UserId owner);

  /// All or none, as one commit. One that was taken before has no effect, whatever has become of its notes.
  Task<Ingested> ingest(UserId owner, std::vector<timeline::DatedMessage> messages);

  /// Summarises the periods that have ended by `time`, and removes what is past its retention.
  Task<Condensed> condense(UserId owner, Time time);

  /// With every field.
  Task<timeline::Settings> settings(UserId owner) const;
  Task<timeline::Settings> change_settings(UserId owner, timeline::Settings change);

 private:
  struct Desk;

  Desk& desk_of(const UserId& owner);
  Task<> write_turn(Vault& vault, timeline::FinishedTurn turn, const std::string& zone);
  Task<Condensed> condense(UserId owner, Time time, bool is_unasked);
  Task<bool> for_owners(const char* query, std::function<Task<>(UserId)> work);
  Task<> keep_flushing();
  Task<> keep_condensing();

  Parts parts_;
  std::map<UserId, std::unique_ptr<Desk>> desks_;
  bool has_turns_ = true;
  Condition recorded_;
};

}  // namespace roost::memory
