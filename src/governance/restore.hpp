#pragma once

#include "governance/backup_format.hpp"

namespace roost::governance {

struct Restored {
  Time created_at;  ///< Of the backup.
  std::int64_t users = 0;
  std::int64_t sessions = 0;
  std::int64_t machines = 0;
  std::vector<std::string> missing_images;  ///< Digests that neither it nor the image store has.
};
BOOST_DESCRIBE_STRUCT(Restored, (), (created_at, users, sessions, machines, missing_images))

struct Destination {
  fs::path home;
  image::ImageStore images;
  std::vector<store::Schema> schemas;

  /// Is called once the backup's settings are in the home.
  std::function<store::Connector()> choose_database;
};

/// Into a home that holds at most settings and images, and that no server uses. It takes all of the backup, or leaves
/// the home as it was.
Task<Restored> restore_backup(Fd input, Destination destination);

/// Throws if a restore into that home was cut short.
void require_no_restore(const fs::path& home);

}  // namespace roost::governance
