#pragma once

#include "gateway/gateway.hpp"
#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

gateway::Uplink uplink_of(const Home& home, const Settings& settings, std::uint16_t own_port);

/// What the gateway takes from the settings, and from this host's own.
gateway::Gateway::Setup gateway_setup(const Home& home, const Settings& settings, std::uint16_t own_port);

}  // namespace roost::server
