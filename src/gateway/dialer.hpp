#pragma once

#include "gateway/addresses.hpp"
#include "http/message.hpp"
#include "http/tls.hpp"

namespace roost::gateway {

/// How this host reaches the world.
struct Uplink {
  std::optional<http::Url> proxy;
  std::optional<http::Address> dns_server;
  std::string extra_authorities;  ///< As PEM.
  std::uint16_t own_port = 0;
};

/// A connection that the gateway made.
struct Upstream {
  std::unique_ptr<ByteStream> stream;
  int socket = -1;  ///< The stream owns it.

  /// It leads to the company's proxy, which takes plain HTTP with whole URLs and these headers.
  std::optional<http::Headers> for_proxy;

  /// For one that is idle: whether the server has since closed it, or spoken out of turn.
  bool is_spoilt() const;
};

/// The only code that connects anywhere for a user.
class Dialer {
 public:
  explicit Dialer(Uplink uplink) : uplink_(std::move(uplink)), tls_(uplink_.extra_authorities) {}

  enum class Use { raw, http, https };

  /// Throws `forbidden` for an address that the route may not reach, and `unavailable` for all else that goes wrong.
  Task<Upstream> dial(Destination destination, Route route, Use use) const;

  /// Starts TLS on a raw connection, and verifies the server's certificate.
  Task<Upstream> secure(Upstream upstream, std::string host) const;

 private:
  Task<Upstream> connect(Destination destination, Route route, Use use) const;
  Task<Upstream> connect_through_proxy(http::Address target, Use use) const;

  Uplink uplink_;
  http::TlsClient tls_;
};

}  // namespace roost::gateway
