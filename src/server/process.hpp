#pragma once

// What the server does to its own process, and tells whoever started it.

#include "server/home.hpp"

namespace roost::server {

/// Throws `conflict` if another server has the home.
Task<Fd> lock_home(const Home& home);
void tune_process();

/// Tells systemd, if the unit is of the type `notify`.
void announce_readiness();

}  // namespace roost::server
