#pragma once

#include <string>

#include "base/async.hpp"
#include "base/fd.hpp"

namespace roost::store {

/// Bytes that are too large for a row, by a key like "sessions/s_1/3". Keys come from Roost, never from its users.
class ObjectStore {
 public:
  explicit ObjectStore(fs::path folder) : folder_(std::move(folder)) {}

  /// When it returns, the object is on disk, whole.
  Task<> put(std::string key, std::string_view bytes) const;
  Task<std::string> get(std::string key) const;

  const fs::path& folder() const { return folder_; }

  /// Every object whose key starts with "`prefix`/".
  Task<> remove_all(std::string prefix) const;

 private:
  fs::path folder_;
};

}  // namespace roost::store
