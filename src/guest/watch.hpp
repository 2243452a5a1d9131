#pragma once

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace roost::guest {

/// Serves wire::WatchFolder, in a helper that runs among the tenant's processes. It blocks until the host leaves.
void watch_folder(int host, const fs::path& folder, const wire::WatchFolder& request);

}  // namespace roost::guest
