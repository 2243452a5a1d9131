#pragma once

#include "base/async.hpp"
#include "http/ip.hpp"
#include "http/url.hpp"

namespace roost::http {

/// Looks in /etc/hosts, then asks `server`, or else the system's. It takes no thread, so a slow name delays no other.
/// Throws `not_found`, with the reason, if there is no address.
Task<std::vector<IpAddress>> resolve(std::string host, std::optional<Address> server);

}  // namespace roost::http
