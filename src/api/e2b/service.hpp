#pragma once

#include "api/e2b/sandboxes.hpp"
#include "api/preview_settings.hpp"
#include "api/site.hpp"
#include "api/throttle.hpp"
#include "http/server.hpp"
#include "identity/accounts.hpp"

namespace roost::api::e2b {

/// All that E2B's SDKs reach, on the server's own port: the control API, the guest API, and the sandboxes' ports.
class Service {
 public:
  Service(Sandboxes& sandboxes, identity::Accounts& accounts, Throttle& throttle, const image::ImageStore& images,
          const Site& site, const PreviewSettings& settings);

  /// Answers a request for a sandbox's name, or for one of E2B's paths.
  Task<std::optional<http::Response>> intercept(http::Request& request);

  /// The SDKs run each command in a login shell, whose profile would drop the PATH that the image sets.
  static void provision(wire::Provision& provision);

 private:
  Task<http::Response> serve_api(http::Request& request, std::string id);
  Task<http::Response> serve_port(http::Request& request, std::string id, int port);
  Task<Visit> enter(const http::Request& request, std::string id);

  Sandboxes& sandboxes_;
  identity::Accounts& accounts_;
  Throttle& throttle_;
  const image::ImageStore& images_;
  std::string domain_;
  std::string authority_;
};

/// In E2B's form.
http::Response error_response(const Error& error, int status);

}  // namespace roost::api::e2b
