#pragma once

#include "base/stream.hpp"
#include "image/sharing.hpp"
#include "store/database.hpp"

namespace roost::image {

/// A folder's contents as a read-only drive, which machines mount at /opt/roost/NAME.
struct Volume {
  std::string name;
  Digest digest;
  Bytes size;
};
BOOST_DESCRIBE_STRUCT(Volume, (), (name, digest, size))

/// Blocks. The same names, contents and modes always give the same digest; times and owners are not kept. It first
/// opens the folder's files to all.
Digest build_volume(const ImageStore& store, const fs::path& folder);

/// Each user's names for volumes.
class Volumes {
 public:
  static store::Schema schema();

  /// `home` is as for Pins: what users upload is collected once nothing needs it.
  Volumes(store::Database& database, const ImageStore& images, Sharing& sharing, fs::path home)
      : database_(database), images_(images), sharing_(sharing), home_(std::move(home)) {}

  /// Builds it from a tar archive of at most `limit`. A machine gets a replaced volume at its next start.
  /// `prepare` is given the unpacked folder first, on the thread pool.
  Task<Volume> put(UserId owner, std::string name, ByteSource& tar, Bytes limit,
                   std::function<void(const fs::path&)> prepare = nullptr);

  /// Gives a name to one that the image store already has.
  Task<Volume> assign(UserId owner, std::string name, Digest digest);
  Task<std::vector<Volume>> list(UserId owner);

  /// Of every owner's.
  Task<std::vector<Digest>> all_digests();

  /// Throws for a name that the owner does not have.
  Task<std::vector<Volume>> resolve(UserId owner, std::vector<std::string> names);

 private:
  store::Database& database_;
  const ImageStore& images_;
  Sharing& sharing_;
  fs::path home_;
};

}  // namespace roost::image
