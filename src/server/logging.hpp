#pragma once

namespace roost::server {

/// From now on, each line of the log goes to standard error with its time and level.
void start_logging();

}  // namespace roost::server
