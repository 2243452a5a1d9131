#pragma once

#include "gateway/addresses.hpp"

namespace roost::gateway {

/// Limits that a machine has on top of its owner's policy. They only ever take away.
struct Fence {
  std::string level = "public";     ///< The most that it has, whatever is set.
  std::vector<std::string> closed;  ///< Networks, like 10.0.0.0/8. 0.0.0.0/0 is all addresses, those of IPv6 too.
  std::vector<std::string> open;    ///< Exceptions to those: networks, and host patterns.

  /// Checks it, and gives each entry in its one form. Throws `invalid`.
  Fence normalized() const;

  /// Whether it keeps the machine from a host, whichever addresses that has. If not, `route` gets what depends on them.
  bool shuts_out(const Destination& destination, Route& route) const;
};
BOOST_DESCRIBE_STRUCT(Fence, (), (level, closed, open))

}  // namespace roost::gateway
