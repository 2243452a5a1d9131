#pragma once

#include "base/stream.hpp"
#include "http/url.hpp"

namespace roost::http {

struct Listener {
  Fd socket;
  Address address;  ///< With the port that was picked, if 0 was asked for.
  bool is_loopback = false;
};

Listener listen_tcp(const Address& address);

/// Throws `unavailable` if nothing answers there.
Task<Fd> connect_tcp(Address address);

bool is_from_this_host(const Fd& socket);

/// Sends small writes at once, and notices a peer that vanished.
void tune_tcp(const Fd& socket);

}  // namespace roost::http
