#pragma once

// A sparse file in a bucket of its own, as chunks of 1 MiB. Each is named by a keyed hash of its bytes, compressed with
// zstd, and sealed with XChaCha20-Poly1305. Chunks of zeros are left out. The manifest, which lists them, is one more.
//
// This is a stored format: what a release has written, every later one must read.

#include "base/json.hpp"
#include "store/bucket.hpp"

namespace roost::store {

/// Where one file's chunks are, and what opens them.
struct Locker {
  std::string folder;
  std::string key;  ///< Any secret text.
};
BOOST_DESCRIBE_STRUCT(Locker, (), (folder, key))

struct Packed {
  std::string manifest;
  Bytes size;  ///< Of the file, but for its holes.
  Bytes sent;  ///< To the bucket, this time.
};
BOOST_DESCRIBE_STRUCT(Packed, (), (manifest, size, sent))

class Chunks {
 public:
  Chunks(const Buckets& buckets, const Locker& locker);

  /// Sends the chunks that the bucket lacks, so a run that was cut short is not wasted. It removes nothing.
  Task<Packed> pack(fs::path file);

  /// Makes `file`, and flushes it. Throws `unavailable` if a chunk is missing or damaged.
  Task<> unpack(std::string manifest, fs::path file);

  /// Removes all that this manifest does not need. No pack() may be under way.
  Task<> keep_only(std::string manifest);

 private:
  struct Manifest;

  std::string name_of(std::string_view plain) const;
  std::string seal(std::string_view plain, const std::string& name) const;
  std::optional<std::string> unseal(std::string_view sealed, const std::string& name) const;
  Task<Bytes> put(std::string name, std::string_view plain);
  Task<std::string> get(std::string name);
  Task<Manifest> get_manifest(std::string name);

  std::unique_ptr<Bucket> bucket_;
  std::string naming_key_;
  std::string sealing_key_;
};

}  // namespace roost::store
