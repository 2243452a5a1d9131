#pragma once

// The phone app, and the routes that exist for it.

#include "api/routes.hpp"
#include "identity/openid.hpp"
#include "notify/notifier.hpp"

namespace roost::api {

struct Pairing {
  std::string code;
  std::string url;   ///< Where to type it.
  std::string link;  ///< It pairs whoever opens it.
  Time expires_at;
  std::optional<std::string> warning;
  std::vector<std::string> qr;  ///< The link as a QR code: a row of 0 and 1 each, with no margin.
};
BOOST_DESCRIBE_STRUCT(Pairing, (), (code, url, link, expires_at, warning, qr))

/// The app's files, which hold no secret and need no token. Nothing for a request that is not for one.
std::optional<http::Response> serve_app(const http::Request& request);

/// The reply that gives a new device its cookie.
http::Response welcome(const Site& site, const http::Head& request, const identity::PairedDevice& device);

void add_sign_in_routes(Router& router, identity::OpenId& openid, identity::Devices& devices, const Site& site);
void add_device_routes(Router& router, identity::Devices& devices, const Site& site, const std::string& push_key);
void add_notification_routes(Router& router, notify::Notifier& notifier, session::Sessions& sessions);
void add_overview_route(Router& router, session::Sessions& sessions, session::EventLog& log,
                        approval::Approvals& approvals);

}  // namespace roost::api
