#pragma once

#include "server/settings.hpp"

namespace roost::server {

/// From now on, log lines carry their time and level.
void start_logging(LogFormat format);

}  // namespace roost::server
