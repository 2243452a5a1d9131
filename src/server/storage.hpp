#pragma once

#include "gateway/dialer.hpp"
#include "memory/vaults.hpp"
#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

/// Where the settings say that memory is saved. Throws `invalid`, naming the key.
memory::Storage storage_of(const Home& home, const Settings& settings, const gateway::Dialer& dialer);

}  // namespace roost::server
