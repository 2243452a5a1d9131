#pragma once

#include "fleet/workers.hpp"

namespace roost::cli {

/// None if the server is no fleet's, or does not show them to this caller.
Task<std::vector<fleet::WorkerInfo>> workers_if_any();

}  // namespace roost::cli
