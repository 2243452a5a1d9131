#pragma once

#include "machine/backend/backend.hpp"
#include "machine/backend/container/loop_device.hpp"

namespace roost::machine {

/// config.json of the OCI runtime specification, for a container whose first process is roost-init.
///
/// Init gets what it has in a VM: the drives, and the capabilities to mount them and to build the tenant's namespaces.
/// The tenant gets none of that. Its root is an unprivileged id of the host, and it has no device node for any drive.
Json oci_config(const Plan& plan, const fs::path& root, const std::vector<LoopDevice>& drives);

}  // namespace roost::machine
