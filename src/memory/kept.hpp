#pragma once

#include "base/json.hpp"
#include "memory/kept_copy.hpp"
#include "memory/repository.hpp"

namespace roost::memory {

struct KeptWork {
  std::string id;  ///< The machine that it is from, or `store`.
  std::string reason;
  Time time;
  std::vector<std::string> files;  ///< The first hundred.
  std::optional<std::string> disk;
};
BOOST_DESCRIBE_STRUCT(KeptWork, (), (id, reason, time, files, disk))

/// Work that could not enter the vault, for its owner alone. What is not a Task blocks.
class Kept {
 public:
  /// There is a copy only in a fleet.
  Kept(fs::path folder, std::unique_ptr<KeptCopy> copy) : folder_(std::move(folder)), copy_(std::move(copy)) {}

  const fs::path& folder() const { return folder_; }

  /// Call it before you read: another server may have led until now.
  Task<> sync() const;

  /// Whatever changes a piece of work does so in `work`. It has outlasted this server once that returns.
  Task<> change(std::string id, std::function<void()> work) const;

  /// Throws `not_found`.
  Task<> remove(std::string id) const;

  /// For when the owner is removed.
  Task<> erase_copy() const;

  /// The files that the changes leave, as plain files. A link becomes a file that holds its target.
  void keep_files(const std::string& id, const Repository& repository, const std::vector<Change>& changes,
                  const std::string& reason) const;

  /// Moves it here unopened, since a guest wrote it.
  void keep_disk(const std::string& id, const fs::path& disk, const std::string& reason) const;

  void note(const std::string& id, const std::string& reason) const;
  std::vector<KeptWork> list() const;
  bool has(const std::string& id) const;

  /// Throws `not_found`.
  fs::path files_of(const std::string& id) const;

  /// Every file, by its path below files_of().
  std::vector<std::string> paths_of(const std::string& id) const;

 private:
  fs::path place_of(const std::string& id) const;

  fs::path folder_;
  std::unique_ptr<KeptCopy> copy_;
};

}  // namespace roost::memory
