#pragma once

#include "api/preview_settings.hpp"
#include "api/router.hpp"
#include "identity/secrets.hpp"
#include "machine/machines.hpp"

namespace roost::api {

class Previews {
 public:
  static store::Schema schema();
  struct Parts {
    store::Database& database;
    identity::Secrets& secrets;
    machine::Machines& machines;
    const Site& site;
    const http::Listener& listener;
    http::TlsServer* tls;
  };
  Previews(const Parts& parts, const PreviewSettings& /*settings*/) : parts_(parts) {}

  /// Until it is cancelled.
  Task<> run();

  /// Sees each request to the server's own port first.
  Task<std::optional<http::Response>> intercept(http::Request& request);

  Parts parts_;
};

}  // namespace roost::api
