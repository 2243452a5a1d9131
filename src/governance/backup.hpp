#pragma once

#include "governance/metering.hpp"
#include "governance/parcel.hpp"

namespace roost::governance {

struct BackupRequest {
  bool images = true;  ///< Without them, a restore needs an image store that has them.
};
BOOST_DESCRIBE_STRUCT(BackupRequest, (), (images))

/// All that was acknowledged before it began. Each machine is held only while its own disks are copied.
Task<> write_backup(const Services& services, Metering& metering, BackupRequest request, std::string version,
                    ByteSink& sink);

/// For a backup or an export: a machine's disks under `folder`. Nothing if it has been removed.
Task<std::optional<machine::Record>> add_disks(const Services& services, ParcelWriter& parcel, UserId owner,
                                               MachineId id, std::string folder);

/// The same for a vault, as a git bundle with all of its history. The caller holds a lease.
Task<> add_bundle(ParcelWriter& parcel, memory::Vault& vault, std::string name);

}  // namespace roost::governance
