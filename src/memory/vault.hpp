#pragma once

#include "base/file.hpp"
#include "identity/secrets.hpp"
#include "memory/merge.hpp"
#include "memory/screening.hpp"

namespace roost::memory {

struct File {
  std::string path;
  Oid id;
};

/// A vault at one commit. It blocks, and lasts for one call on the thread pool.
struct Snapshot {
  Repository& repository;
  Oid commit;
  Oid tree;
  std::int64_t epoch = 0;

  /// Nothing unless it is a file.
  std::optional<Oid> id_of(const std::string& path) const;
  std::optional<std::string> read(const std::string& path) const;

  /// All below the folder; "" is the whole vault.
  std::vector<File> files(const std::string& folder) const;
};

/// By path: a file's new bytes, or nothing to remove it.
using Edits = std::map<std::string, std::optional<std::string>>;

struct Authorship {
  std::string name = "Roost";
  std::string message;
  std::optional<SessionId> session;
  std::optional<Time> time;
};

struct Weight {
  std::int64_t files = 0;
  Bytes bytes;
};

/// What the changes add.
Weight weigh(const Repository& repository, const std::vector<Change>& changes);

/// A vault's row.
struct Standing {
  std::int64_t epoch = 0;
  std::vector<std::string> retired_roots;  ///< The first commits of earlier epochs.
  bool is_stored = false;                  ///< The object store has had a bundle of it.
  bool must_purge = false;                 ///< The object store may still hold an earlier epoch.
  Time erased_at;                          ///< What was said before that may hold what was forgotten.
};
BOOST_DESCRIBE_STRUCT(Standing, (), (epoch, retired_roots, is_stored, must_purge, erased_at))

/// One user's repository on this host, and the turns that its users take. It is opened at its first use.
class Vault {
 public:
  struct Parts {
    fs::path folder;
    UserId owner;
    store::Database& database;
    const identity::Secrets& secrets;
    Bytes quota;

    /// Fills a new repository from the object store, if that has the vault.
    std::function<Task<>(const fs::path& repository)> restore;

    /// Closes what is open in derived_folder(), which is about to go.
    std::function<void()> drop_derived;

    // In a fleet: the first returns once the object store has the tip, and the second once it has a new epoch.
    std::function<Task<>()> confirm;
    std::function<Task<>(const fs::path& repository, std::int64_t epoch)> confirm_epoch;
  };

  /// While one exists, the epoch stays. Hold one for as long as you make anything on disk from the vault's contents.
  using Lease = std::shared_ptr<const void>;

  static store::Schema schema();

  explicit Vault(Parts parts) : parts_(std::move(parts)) {}

  const UserId& owner() const { return parts_.owner; }
  Bytes quota() const { return parts_.quota; }
  const fs::path& folder() const { return parts_.folder; }
  fs::path repository() const { return parts_.folder / "vault.git"; }
  fs::path scratch_folder() const { return parts_.folder / "scratch"; }

  /// For what can be made again from the repository. A new epoch begins without it.
  fs::path derived_folder() const { return parts_.folder / "derived"; }

  /// The values of the owner's secrets.
  std::vector<std::string> secrets() const;
  Rules complete(Rules rules) const;

  Task<Lease> lease();

  // These are true from the first lease on.
  bool is_open() const { return is_open_; }
  const Oid& tip() const { return tip_; }
  const Standing& standing() const { return standing_; }

  Task<> until_tip_leaves(Oid commit);
  Task<> change_standing(std::function<void(Standing&)> change, store::Work also = {});

  /// Gives what `work` makes of a Snapshot of the tip.
  template <class Work>
  Task<std::invoke_result_t<Work&, const Snapshot&>> read(Work work) {
    const auto held = co_await lease();
    co_return co_await offload([&, commit = tip_, epoch = standing_.epoch] {
      Repository opened(repository());
      return work(Snapshot{opened, commit, opened.commit(commit).tree, epoch});
    });
  }

  /// Commits what `decide` makes of the tip, with no other writer in between, and durably. It checks paths and sizes,
  /// and leaves secrets to the caller. Returns whether anything changed.
  Task<bool> write(Authorship authorship, std::function<Edits(const Snapshot&)> decide);

  /// Call it before you tell anyone that what advance() did is safe. write() does.
  Task<> confirm() const;

  /// The same as write(), at a lower level: `advance` gives the next tip, which must descend from the snapshot's.
  Task<bool> advance(std::function<Oid(const Snapshot&)> advance);

  /// Throws `too_large` unless the vault has room for that growth, and for a pack of that size. Call it in advance().
  void require_room(const Snapshot& snapshot, Weight growth, Bytes pack = {});

  /// Puts another history in this one's place, as a new epoch. `rewrite` fills a repository that can see this one's
  /// objects. `also` is part of the transaction after which there is no way back.
  Task<> begin_epoch(std::function<void(const Snapshot&, Repository& next)> rewrite, store::Work also = {});

  /// For good: no lease is given from now on. Once the last has ended, it removes all of the owner's folder.
  Task<> retire();
  bool is_retired() const { return is_retired_; }

  /// Gathers what many small writes have left, if there have been many.
  Task<> repack_if_due();

  /// For a reader of the repository's files themselves, which a repack would pull away.
  Task<Mutex::Guard> hold_packs() { return packing_.lock(); }

  Bytes size_on_disk() const;

 private:
  fs::path next_repository() const { return parts_.folder / fmt::format("epoch-{}.git", standing_.epoch); }
  Task<> open();
  Task<> create();
  void settle_epoch();

  Parts parts_;
  Standing standing_;
  Oid tip_;
  std::optional<Oid> weighed_tree_;
  Weight weight_;
  int writes_since_repack_ = 0;
  bool is_open_ = false;
  bool is_retired_ = false;
  int leases_ = 0;
  Mutex opening_;
  Mutex writing_;
  Mutex packing_;
  Mutex recording_;
  Condition changed_;
};

Bytes size_below(const fs::path& folder);

/// With its trailer.
std::string message_of(const Authorship& authorship);

}  // namespace roost::memory
