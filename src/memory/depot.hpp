#pragma once

#include "memory/kept.hpp"
#include "memory/vault.hpp"
#include "store/bucket.hpp"

namespace roost::memory {

struct DepotStatus {
  std::string store;
  std::int64_t unsaved_commits = 0;
  std::optional<Time> unsaved_since;
  std::optional<std::string> store_error;
};
BOOST_DESCRIBE_STRUCT(DepotStatus, (), (store, unsaved_commits, unsaved_since, store_error))

/// A vault's copy in the object store, in git-remote-s3's layout:
///
///   HEAD                            refs/heads/main
///   refs/heads/main/COMMIT.bundle   all of the history
///   refs/heads/main/LOCK#.lock      while someone replaces that
///   increments/NUMBER-COMMIT.bundle what has come since; that tool does not look here
///   epochs/NUMBER-COMMIT.bundle     in a fleet, a new epoch, until it has taken the old one's place
///
/// An object is removed only once another holds all that it did, so a crash at any step loses nothing.
class Depot {
 public:
  Depot(Vault& vault, const Kept& kept, std::unique_ptr<store::Bucket> bucket, bool is_shared)
      : vault_(vault), kept_(kept), bucket_(std::move(bucket)), is_shared_(is_shared) {}

  /// For Vault::Parts.
  Task<> restore(fs::path repository);

  /// Saves each change as it comes, and takes in what others push, until it is cancelled or the vault is retired.
  Task<> run();

  enum class Form { increment, full };

  /// When it returns, the store has the tip. `full` also takes in what others pushed, and leaves one bundle.
  Task<> save(Form form);

  // These two are for Vault::Parts.
  Task<> confirm();
  Task<> stage_epoch(fs::path repository, std::int64_t epoch);

  /// Every object, once the vault is retired.
  Task<> erase();

  Task<DepotStatus> status();
  bool has_saved() const { return saved_.has_value(); }

 private:
  struct Bundle {
    std::string key;
    Oid commit;
    bool is_full = false;
  };

  Task<std::vector<Bundle>> list_bundles();
  Task<Fd> download(std::string key);
  Task<> bring_up_to_date(Form form);
  Task<std::vector<Bundle>> pull();
  Task<bool> take_in(const Bundle& bundle);
  Task<bool> push_increment();
  Task<> push_full();
  Task<> replace_bundles();
  std::string signature() const;
  Task<bool> holds_lock();
  Task<> lock();
  void note_saved(const Oid& commit);

  Vault& vault_;
  const Kept& kept_;
  std::unique_ptr<store::Bucket> bucket_;
  bool is_shared_;
  Mutex turn_;

  std::optional<Oid> saved_;  ///< Null until the store is known to have a full bundle of this epoch.
  std::int64_t epoch_ = -1;   ///< The one that the store was last looked at for.
  std::set<std::string> taken_;
  bool is_disturbed_ = false;
  std::int64_t increments_ = 0;
  std::int64_t last_number_ = 0;
  Clock::time_point pulled_at_;
  Clock::time_point full_at_ = Clock::now();
  std::optional<std::string> failure_;
};

}  // namespace roost::memory
