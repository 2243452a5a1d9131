#pragma once

#include "memory/depot.hpp"
#include "store/s3.hpp"

namespace roost::memory {

/// Where bundles go: S3 if there is an account, and otherwise the folder.
struct Storage {
  fs::path folder;
  std::optional<store::S3Account> s3;
  fs::path usual_folder;  ///< What an earlier setting left there goes, once the vault is safe elsewhere.

  /// Another server may go on from the store at any moment. So a change counts only once the store has it.
  bool is_shared = false;

  std::unique_ptr<store::Bucket> open(const std::string& below) const;
};

/// Every user's vault.
class Vaults {
 public:
  struct Parts {
    fs::path folder;
    store::Database& database;
    const identity::Secrets& secrets;
    Storage storage;
    Bytes quota;
  };

  /// All that one user has.
  struct Shelf {
    Shelf(Vaults& all, const UserId& owner);

    Vault vault;
    Kept kept;
    Depot depot;
  };

  explicit Vaults(Parts parts) : parts_(std::move(parts)) {}

  /// Goes on saving the vaults that exist.
  Task<> open();

  /// Returns once the store has each vault that is on this host, and the kept work.
  Task<> save_all();

  /// For a server that another has followed: removes all that it has, which is behind the store. It blocks.
  static void drop_copies(const fs::path& folder);

  /// With `saves`, it first gives each store a few seconds to take a full bundle.
  Task<> close(bool saves);

  /// A vault is made at its first use.
  Shelf& of(const UserId& owner);

  /// On this host and in the object store. It can be repeated.
  Task<> erase(UserId owner);

  /// Of all that the owner has on this host. It blocks.
  Bytes size_of(const UserId& owner) const { return size_below(parts_.folder / owner.str()); }

  /// Called before a vault's derived folder goes.
  void on_drop(std::function<void(const UserId&)> listener) { listeners_.push_back(std::move(listener)); }

  /// For git-remote-s3: they reach this user's vault and nothing else.
  Task<http::AwsCredentials> credentials_for(UserId owner) const;

 private:
  Task<> keep_saving(Shelf& shelf);

  Parts parts_;
  std::vector<std::function<void(const UserId&)>> listeners_;
  std::map<UserId, std::unique_ptr<Shelf>> shelves_;
  Scope savers_;
};

}  // namespace roost::memory
