#pragma once

#include <string>

#include "store/bucket.hpp"

namespace roost::store {

/// Bytes that are too large for a row, by a key like "sessions/s_1/3". Keys come from Roost, never from its users.
class ObjectStore {
 public:
  /// With `shared`, objects are kept there, where other servers find them, and not in the folder.
  explicit ObjectStore(fs::path folder, Buckets shared = {}) : folder_(std::move(folder)), shared_(std::move(shared)) {}

  /// Moves what a server of its own has left in the folder to the shared store.
  Task<> open() const;

  /// When it returns, the object is on disk, whole.
  Task<> put(std::string key, std::string_view bytes) const;
  Task<std::string> get(std::string key) const;

  /// A folder with every object whose key starts with "`prefix`/". Any copies that this takes are made in `scratch`.
  Task<fs::path> gather(std::string prefix, fs::path scratch) const;

  /// The same objects.
  Task<> remove_all(std::string prefix) const;

 private:
  Bucket& bucket() const;

  fs::path folder_;
  Buckets shared_;
  mutable std::unique_ptr<Bucket> bucket_;
};

}  // namespace roost::store
