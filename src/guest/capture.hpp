#pragma once

// The tenant has no network card. Its default route leads to its own loopback, where nftables turns each TCP connection
// and each DNS query to a socket of init's. So a program needs no proxy setting, and cannot go round the gateway.

#include <cstdint>

#include "base/fd.hpp"

namespace roost::guest {

/// 198.18.0.0/15, which is reserved for benchmarks, and so is no real host's. Names are given addresses from it.
inline constexpr std::uint32_t name_range = 0xC6120000;
inline constexpr int name_range_bits = 15;
inline constexpr const char* name_server = "198.18.0.53";

struct Capture {
  Fd connections;  ///< Listening, for TCP.
  Fd queries;      ///< For DNS, with IP_PKTINFO.
};

/// In the network namespace that this process is in. With `for_containers`, also what is routed through it from the
/// tenant's own networks.
Capture capture_traffic(bool for_containers);

struct Destination {
  std::uint32_t address = 0;
  std::uint16_t port = 0;
};

/// Where the program meant to connect.
Destination original_destination(int connection);

}  // namespace roost::guest
