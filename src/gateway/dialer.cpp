#include "gateway/dialer.hpp"

#include <sys/socket.h>

#include "base/digest.hpp"
#include "http/reader.hpp"
#include "http/resolver.hpp"
#include "http/tcp.hpp"

namespace roost::gateway {
namespace {

Upstream upstream_on(Fd socket) {
  const int number = socket.get();
  return {std::make_unique<FdStream>(std::move(socket)), number};
}

Task<Upstream> connect_to_any(std::vector<http::IpAddress> addresses, std::uint16_t port) {
  for (std::size_t at = 0;; ++at) {
    const bool is_last = at + 1 == addresses.size();
    try {
      co_return upstream_on(
          co_await within(is_last ? 20s : 4s, "connecting", http::connect_tcp({addresses[at].str(), port})));
    } catch (const Error&) {
      if (is_last) throw;
    }
  }
}

}  // namespace

bool Upstream::is_spoilt() const {
  char byte = 0;
  return ::recv(socket, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

Task<Upstream> Dialer::dial(Destination destination, Route route, Use use) const {
  Upstream upstream;
  try {
    upstream = co_await within(45s, "connecting", connect(destination, std::move(route), use));
  } catch (const Error& error) {
    throw Error(error.kind() == ErrorKind::forbidden ? ErrorKind::forbidden : ErrorKind::unavailable, error.what());
  }
  if (use == Use::https) co_return co_await secure(std::move(upstream), destination.host);
  co_return upstream;
}

Task<Upstream> Dialer::secure(Upstream upstream, std::string host) const {
  try {
    upstream.stream = co_await within(30s, "the TLS handshake", tls_.connect(std::move(upstream.stream), host));
    co_return upstream;
  } catch (const Error& error) {
    const bool is_untrusted = error.kind() == ErrorKind::forbidden;
    fail(ErrorKind::unavailable, "{}{}", error.what(), is_untrusted ? "; the setting extra_ca adds an authority" : "");
  }
}

Task<Upstream> Dialer::connect(Destination destination, Route route, Use use) const {
  const auto target = route.to.value_or(destination);
  std::vector<http::IpAddress> resolved;
  try {
    resolved = co_await http::resolve(target.host, uplink_.dns_server);
  } catch (const Error&) {
    // Behind a proxy, outside names often do not resolve at all.
    if (!uplink_.proxy || !route.closed_networks.empty()) throw;
  }
  if (resolved.empty()) co_return co_await connect_through_proxy(target, use);

  const auto allowed = dialable(destination, resolved, route, {http::own_addresses(), uplink_.own_port});
  if (uplink_.proxy && !why_not_public(allowed.front())) {
    // The proxy resolves the name again, and could pick one of those that were just left out.
    const bool is_mixed = allowed.size() < resolved.size();
    co_return co_await connect_through_proxy(is_mixed ? http::Address{allowed.front().str(), target.port} : target,
                                             is_mixed || route.to ? Use::raw : use);
  }
  co_return co_await connect_to_any(allowed, target.port);
}

Task<Upstream> Dialer::connect_through_proxy(http::Address target, Use use) const {
  const auto& proxy = uplink_.proxy.value();
  auto upstream =
      co_await connect_to_any(co_await http::resolve(proxy.address.host, uplink_.dns_server), proxy.address.port);
  if (proxy.tls) upstream = co_await secure(std::move(upstream), proxy.address.host);
  http::Headers headers;
  if (!proxy.user.empty()) {
    headers.add("Proxy-Authorization", "Basic " + to_base64(proxy.user + ":" + proxy.password.value_or("")));
  }
  // Most proxies make no tunnel to port 80.
  if (use == Use::http && target.port == 80) {
    upstream.for_proxy = headers;
    co_return upstream;
  }

  co_await upstream.stream->write(
      fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", to_string(target), headers.serialize()));
  http::Reader reader(*upstream.stream, http::Direction::responses);
  const auto head = co_await reader.read_response("HEAD");
  if (head.status / 100 != 2)
    fail(ErrorKind::unavailable, "the proxy answered {} {}", head.status, printable(head.reason, 80));
  upstream.stream = std::make_unique<Lookahead>(std::move(upstream.stream), reader.take_rest());
  co_return upstream;
}

}  // namespace roost::gateway
