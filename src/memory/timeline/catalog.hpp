#pragma once

#include "memory/timeline/periods.hpp"
#include "memory/vault.hpp"

namespace roost::memory::timeline {

// By these, the timeline knows its own commits.
inline constexpr const char* own_author = "Timeline";
inline constexpr const char* turn_subject = "Record in the timeline: turn ";

struct Card {
  std::string blob;    ///< Empty once the note is gone.
  std::string digest;  ///< Of its passages.
  bool is_edited = false;
  std::vector<std::string> owed;  ///< The summaries that have yet to take in its last change.
};
BOOST_DESCRIBE_STRUCT(Card, (), (blob, digest, is_edited, owed))

/// What is known of each note of one user's timeline.
///
/// When a note's hash is not the one on its card, the commit that made it so tells whether someone edited it. That
/// holds after a crash, and after `forget`, which changes texts and keeps their commits' authors.
class Catalog {
 public:
  Catalog(store::Database& database, Vault& vault) : database_(database), vault_(vault) {}

  /// Brings the cards in line with the vault's tip.
  Task<> refresh();

  const std::map<std::string, Card>& cards() const { return cards_; }

  /// Null unless the note is there.
  const Card* find(const std::string& path) const;

  /// Whether the snapshot has the note as it was at the last refresh, or lacks it as it did then.
  bool is_current(const Snapshot& snapshot, const std::string& path) const;

  // These are stored by the next save() or refresh().
  void settle(const std::string& path, const std::string& summary);
  void drop(const std::string& path);

  Task<> save();

 private:
  using Blobs = std::map<std::string, std::optional<Oid>>;

  Blobs changes_in(const Snapshot& snapshot, const std::optional<Oid>& since) const;
  std::set<std::string> own_among(const Snapshot& snapshot, const std::optional<Oid>& since, Blobs blobs) const;
  void take_in(const Snapshot& snapshot);

  store::Database& database_;
  Vault& vault_;
  bool is_loaded_ = false;
  std::map<std::string, Card> cards_;
  std::set<std::string> unsaved_;
  std::optional<Oid> commit_;
  std::int64_t epoch_ = 0;
};

}  // namespace roost::memory::timeline
