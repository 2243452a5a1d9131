#pragma once

#include "base/json.hpp"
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

/// Work that could not enter the vault, for its owner alone. All of it blocks.
class Kept {
 public:
  explicit Kept(fs::path folder) : folder_(std::move(folder)) {}

  /// The files that the changes leave, as plain files. A link becomes a file that holds its target.
  void keep_files(const std::string& id, const Repository& repository, const std::vector<Change>& changes,
                  const std::string& reason) const;

  /// Moves it here unopened, since a guest wrote it.
  void keep_disk(const std::string& id, const fs::path& disk, const std::string& reason) const;

  void note(const std::string& id, const std::string& reason) const;
  std::vector<KeptWork> list() const;

  /// Throws `not_found`.
  fs::path files_of(const std::string& id) const;
  void remove(const std::string& id) const;

  /// Every file, by its path below files_of().
  std::vector<std::string> paths_of(const std::string& id) const;

 private:
  fs::path place_of(const std::string& id) const;

  fs::path folder_;
};

}  // namespace roost::memory
