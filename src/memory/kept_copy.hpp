#pragma once

#include <set>

#include "store/chunks.hpp"

namespace roost::memory {

/// The object store's copy of a user's kept work, from which the next leader of a fleet goes on. It is encrypted, since
/// work is often refused for a secret in it.
///
///   ID/index    names the manifests of the other two
///   ID/files/   the chunks of a tar archive of the folder ID, but for its disk
///   ID/disk/    the chunks of that, if there is one
class KeptCopy {
 public:
  /// `folder` has a folder for each id.
  KeptCopy(fs::path folder, store::Buckets buckets, store::Locker locker)
      : folder_(std::move(folder)), buckets_(std::move(buckets)), locker_(std::move(locker)) {}

  /// Returns once this host and the store have the same. Where they differed, this host's work counts.
  Task<> sync();

  /// Runs `work`, which blocks, between two syncs. It may make or change the folder of that id.
  Task<> change(std::string id, std::function<void()> work);

  /// False if there was none. It fetches nothing, so it also removes what is damaged.
  Task<bool> remove(std::string id);

  /// Every object. Nothing is fetched after it.
  Task<> erase();

 private:
  struct Index;

  store::Chunks chunks_of(const std::string& id, std::string_view part) const;
  fs::path scratch_folder() const;
  Task<> settle();
  Task<> fetch_all();
  Task<> fetch(std::string id);
  Task<> send(std::string id);
  Task<> trim(std::string id, Index index);

  fs::path folder_;
  store::Buckets buckets_;
  store::Locker locker_;
  Mutex turn_;
  bool is_fetched_ = false;
  std::set<std::string> unsent_;
};

}  // namespace roost::memory
