#pragma once

// What a process of a fleet does, around or instead of the server itself.

#include "fleet/front.hpp"
#include "http/tcp.hpp"
#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

using OnReady = std::function<void(const api::ServerAddress&)>;

/// What a server has, once it leads.
struct Lead {
  fleet::Front& front;
  fleet::Epoch epoch = 0;

  /// This home has never led, so what it has may be nowhere else yet.
  bool is_first = false;

  /// Call it once all is open.
  std::function<Task<>()> on_open;
};

/// Passes clients on to the leader until this server leads, and then runs `lead`.
Task<> run_in_fleet(const Home& home, const Settings& settings, api::ServerAddress address, Fd listener,
                    http::TlsServer* tls, const OnReady& on_ready, std::function<Task<>(const Lead&)> lead);

/// It ends at SIGINT, once its machines are moved away. At SIGTERM or SIGHUP it leaves them running for the next
/// worker in this home to adopt; if none comes within the lease, the watchdog ends them.
Task<> run_worker(const Home& home, const Settings& settings, const OnReady& on_ready);

Task<> run_watchdog(fs::path home);

}  // namespace roost::server
