#pragma once

// Which addresses a machine may reach. These are pure functions, applied to the very addresses that are then dialled.

#include "gateway/rule.hpp"
#include "http/ip.hpp"

namespace roost::gateway {

/// How to get to a host that is allowed.
struct Route {
  std::optional<http::Address> to;
  bool reaches_private = false;
  bool names_port = false;  ///< Whoever allowed it also named the port, as they must for Roost's own.

  // From a Fence: no address in a closed network is dialled, unless it is in an open one too.
  std::vector<std::string> closed_networks;
  std::vector<std::string> open_networks;

  bool operator==(const Route&) const = default;
};

/// The host that Roost runs on.
struct Self {
  std::vector<http::IpAddress> addresses;
  std::uint16_t port = 0;
};

/// "a loopback address" and the like; nothing for one on the public internet.
std::optional<std::string_view> why_not_public(const http::IpAddress& address);

bool is_loopback(const std::string& host);

/// Those of `resolved` that may be dialled. If that is none, it throws `forbidden`.
std::vector<http::IpAddress> dialable(const Destination& destination, const std::vector<http::IpAddress>& resolved,
                                      const Route& route, const Self& self);

}  // namespace roost::gateway
