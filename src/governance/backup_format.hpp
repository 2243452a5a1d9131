#pragma once

// A backup is a parcel, and a released format. In this order:
//
//   backup.json                  Manifest
//   tables/NAME.jsonl            one snapshot of the database
//   home/…                       the files that go back where they were: keys, settings, objects, disks, kept work
//   vaults/USER.bundle           memory, after the machines, so that it has all that their clones do
//   images/SHA256                base images, volumes and the kernel
//   contents.json                Contents
//
// The server goes on meanwhile, so files may be newer than the rows. `Contents` says how they differ.

#include "machine/record.hpp"
#include "memory/vault.hpp"

namespace roost::governance {

inline constexpr int backup_format = 1;

struct Manifest {
  int format = 0;
  std::string version;  ///< Of the Roost that made it.
  Time created_at;
  store::Versions schemas;
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, version, created_at, schemas))

/// What a machine's record said when its disks were copied.
struct MachineCopy {
  std::string backend;
  machine::Spec spec;
  image::Digest base;
  std::int64_t generation = 0;
};
BOOST_DESCRIBE_STRUCT(MachineCopy, (), (backend, spec, base, generation))

/// What a row speaks of, and this lacks, was removed while the backup was made.
struct Contents {
  std::vector<UserId> users;
  std::vector<SessionId> sessions;
  std::map<std::string, MachineCopy> machines;
  std::vector<CheckpointId> checkpoints;
  std::map<std::string, memory::Standing> vaults;
  std::vector<image::Digest> blobs;  ///< All that it depends on, whether or not they are in it.
  std::vector<image::Image> images;
  std::optional<image::Kernel> kernel;
};
BOOST_DESCRIBE_STRUCT(Contents, (), (users, sessions, machines, checkpoints, vaults, blobs, images, kernel))

}  // namespace roost::governance
