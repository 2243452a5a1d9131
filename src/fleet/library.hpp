#pragma once

#include "fleet/protocol.hpp"
#include "image/sharing.hpp"
#include "machine/archives.hpp"

namespace roost::fleet {

/// The fleet's images and volumes: their bytes in the object store, by digest, and images' names in the database.
class Library final : public image::Sharing {
 public:
  struct Parts {
    store::Database& database;
    store::Buckets buckets;
    machine::Archives::Derive derive;
    const image::ImageStore& images;
    fs::path home;  ///< As for Pins.
  };

  explicit Library(Parts parts) : parts_(std::move(parts)) {}

  /// Brings this server's store in line. One that `has_own` images, from before it was a fleet's, shares those first.
  Task<> open(bool has_own);

  Task<> share(image::Digest blob) override;
  Task<> name(image::Image image) override;
  Task<> remove_name(std::string name) override;
  Task<> keep_only(std::set<std::string> needed) override;

  /// For a blob that is shared.
  GetBlob order_for(const image::Digest& blob) const;

 private:
  struct Shared {
    std::optional<std::string> manifest;  ///< Null until all of it is there.
    std::optional<Clock::time_point> used_at;
  };

  store::Locker locker_of(const std::string& digest) const;
  Task<> fetch_missing();

  Parts parts_;
  std::map<std::string, Shared> blobs_;
  std::map<std::string, image::Image> names_;
  Mutex turn_;
};

}  // namespace roost::fleet
