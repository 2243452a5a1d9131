#pragma once

#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

/// Runs the server of a home whose images are prepared, and calls `on_ready` once it answers.
///
/// It ends at a request to shut down or at SIGINT, after putting the machines to sleep. At SIGTERM or SIGHUP it leaves
/// them running for the next server to adopt.
Task<> run_server(Home home, Settings settings, std::function<void(const api::ServerAddress&)> on_ready);

}  // namespace roost::server
