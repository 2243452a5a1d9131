#pragma once

#include "http/message.hpp"
#include "http/tcp.hpp"
#include "http/tls_server.hpp"

namespace roost::api {

/// Where browsers reach this server, and whether a request is from its own app.
class Site {
 public:
  /// `tls` may be null. `cookie_tag` tells this installation from others on the host, since cookies ignore ports.
  Site(const http::Listener& listener, const std::optional<std::string>& public_url, const http::TlsServer* tls,
       std::string_view cookie_tag);

  /// The best that is known for a phone. It ends with /app/.
  const std::string& app_url() const { return app_url_; }

  /// Why a phone cannot use that address, or not fully, and what to do.
  const std::optional<std::string>& warning() const { return warning_; }

  /// A browser sends a cookie whichever page asks it to. So this throws `forbidden` for a request to a name that is not
  /// this server's, as after DNS rebinding, and for one from another origin, though it differ only by its port.
  void require_own_page(const http::Head& head) const;

  std::optional<std::string> credential_in(const http::Head& head) const;

  /// The Set-Cookie header for a request that has passed require_own_page().
  std::string cookie(const http::Head& head, std::string_view credential) const;

 private:
  bool is_own_name(const std::string& host) const;

  std::optional<http::BaseUrl> public_;
  const http::TlsServer* tls_;
  std::string cookie_name_;
  std::string app_url_;
  std::optional<std::string> warning_;
};

}  // namespace roost::api
