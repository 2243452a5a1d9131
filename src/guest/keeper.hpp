#pragma once

#include <vector>

#include "base/fd.hpp"

namespace roost::guest {

/// The tenant's PID 1, unless it has an init of its own. It holds the tenant's namespaces, moves into its root when
/// there is one, and reaps its orphans.
///
/// It takes two orders from init, each answered with a line: empty, or what went wrong. The first says that its ids are
/// mapped; the second is the machine's id, and says that the root is staged.
[[noreturn]] void run_keeper(Fd init, bool writable_sys);

/// Init's side: sends an order, and throws what went wrong.
void order_keeper(const Fd& keeper, std::string_view order);

/// Adds staged mounts to the root that a process of the tenant has, and replaces its machine id. A process of its own
/// does that, since the tenant is frozen.
void amend_root(const Fd& leader_handle, const std::vector<std::pair<fs::path, fs::path>>& staged_and_targets,
                const std::string& machine_id);

}  // namespace roost::guest
