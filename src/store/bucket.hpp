#pragma once

#include "base/async.hpp"
#include "base/fd.hpp"

namespace roost::store {

struct Listing {
  std::string key;
  Time modified;
};

/// Objects that should outlive this host, as S3 has them: in a folder, or in S3 itself. Each appears whole or not at
/// all.
class Bucket {
 public:
  virtual ~Bucket() = default;

  /// For people: a path, or an s3:// URL.
  virtual std::string location() const = 0;

  /// All of them, in the order of their keys.
  virtual Task<std::vector<Listing>> list() = 0;

  /// Writes it to `file`. Throws `not_found`.
  virtual Task<> get(std::string key, const Fd& file) = 0;

  /// From the start of `file`.
  virtual Task<> put(std::string key, const Fd& file) = 0;

  /// False if there is one already.
  virtual Task<bool> put_if_absent(std::string key, std::string bytes) = 0;

  /// One that is not there is no error.
  virtual Task<> remove(std::string key) = 0;

  /// Every object.
  virtual Task<> clear();
};

/// Opens the part of the object store that is below a folder, such as "memory/u_1".
using Buckets = std::function<std::unique_ptr<Bucket>(const std::string& folder)>;

// For objects that fit in RAM.
Task<> put_bytes(Bucket& bucket, std::string key, std::string_view bytes);
Task<std::string> get_bytes(Bucket& bucket, std::string key);

/// `folder` is made in `root`, which must exist: a network share that is not mounted must not pass for an empty one.
std::unique_ptr<Bucket> open_folder_bucket(fs::path root, const std::string& folder);

}  // namespace roost::store
