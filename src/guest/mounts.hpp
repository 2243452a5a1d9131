#pragma once

// The tenant's file systems are put together under /stage, from where its first process takes them.

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace roost::guest {

/// Mounts made below it later also appear in the tenant's mount namespace, until the tenant has its own root.
inline constexpr const char* handover = "/stage/handover";

/// Makes `target` if it is missing.
void mount_at(const fs::path& target, const char* source, const char* type, unsigned long flags = 0,
              const std::string& options = "");

/// What is the same in every machine, and so can be in a template: the base image, a private /dev, and /run.
void stage_shared_mounts(const Fd& id_map, uid_t tenant_root, Bytes memory);

bool base_has(const fs::path& relative);

/// Reads what nearly every command needs, so that a template has it cached.
void prefetch_base();

/// The machine's own disk under an overlay, and its volumes. Returns a descriptor of the disk's file system.
Fd stage_machine_mounts(const Fd& id_map, uid_t tenant_root, const std::vector<std::string>& volumes);

/// Folders straight on the machine's disk, since Docker's overlays cannot write to the root, which is one itself.
void stage_container_folders(uid_t tenant_root);

/// Returns where it is.
fs::path stage_volume(const Fd& id_map, int index, const std::string& name);

/// Returns a descriptor of the memory disk's file system.
Fd stage_memory(const Fd& id_map);

}  // namespace roost::guest
