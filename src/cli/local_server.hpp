#pragma once

#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::cli {

/// What must happen where the user can see it, before a server starts: the settings are checked, the images are built,
/// and on a first run without KVM, a person at a terminal chooses the isolation.
Task<server::Settings> prepare_home(const server::Home& home, const server::Flags& flags);

/// Starts `roost up` apart from this process and its terminal, and waits until it answers.
Task<api::ServerAddress> start_detached(const server::Home& home, const server::Flags& flags);

/// The other side of that: serves, and writes its address or its failure to `report`.
Task<> serve_detached(const server::Home& home, const server::Flags& flags, Fd report);

/// Starts the local server, unless it runs or the CLI is set to a remote one.
Task<> ensure_server();

}  // namespace roost::cli
