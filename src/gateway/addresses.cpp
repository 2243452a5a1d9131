#include "gateway/addresses.hpp"

namespace roost::gateway {
namespace {

struct Range {
  std::string_view name;
  std::vector<std::string_view> networks;
};

/// From IANA's registries of special addresses, and the clouds' own documentation. The first that fits names it.
const std::vector<Range> special_ranges{
    {"a metadata address", {"169.254.169.254/32", "168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::254/128"}},
    {"a loopback address", {"127.0.0.0/8", "0.0.0.0/8", "::/127"}},
    {"a link-local address", {"169.254.0.0/16", "fe80::/10"}},
    {"a private address", {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"}},
    {"a reserved address",
     {"192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24",
      "224.0.0.0/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"}},
};

bool is_own(const http::IpAddress& address, const Self& self) {
  return why_not_public(address) == "a loopback address" || std::ranges::count(self.addresses, address) > 0;
}

}  // namespace

std::optional<std::string_view> why_not_public(const http::IpAddress& address) {
  // NAT64 carries an IPv4 address in the last four bytes.
  if (address.is_in("64:ff9b::/96")) {
    auto inner = http::IpAddress::parse("0.0.0.0").value();
    std::copy(address.bytes.end() - 4, address.bytes.end(), inner.bytes.end() - 4);
    return why_not_public(inner);
  }
  for (const auto& [name, networks] : special_ranges) {
    if (std::ranges::any_of(networks, [&](std::string_view network) { return address.is_in(network); })) return name;
  }
  if (!address.is_v4() && !address.is_in("2000::/3")) return "a reserved address";
  return std::nullopt;
}

bool is_loopback(const std::string& host) {
  const auto address = http::IpAddress::parse(host);
  return address ? why_not_public(*address) == "a loopback address" : host == "localhost";
}

std::vector<http::IpAddress> dialable(const Destination& destination, const std::vector<http::IpAddress>& resolved,
                                      const Route& route, const Self& self) {
  const auto port = route.to.value_or(destination).port;
  std::vector<http::IpAddress> allowed;
  std::string_view obstacle = "no address";
  bool is_fenced_off = false;
  for (const auto& address : resolved) {
    const auto holds_it = [&](const std::string& network) {
      // Or ::/0 would hold all of IPv4 too.
      return address.is_v4() == (network.find(':') == std::string::npos) && address.is_in(network);
    };
    const auto special = why_not_public(address);
    if (std::ranges::any_of(route.closed_networks, holds_it) && std::ranges::none_of(route.open_networks, holds_it)) {
      is_fenced_off = true;
    } else if (is_own(address, self) && port == self.port && !(route.reaches_private && route.names_port)) {
      obstacle = "Roost's own port";
    } else if (!route.reaches_private && (special || is_own(address, self))) {
      obstacle = special.value_or("an address of Roost's own host");
    } else {
      allowed.push_back(address);
    }
  }
  if (!allowed.empty()) return allowed;
  if (is_fenced_off) fail(ErrorKind::forbidden, "the sandbox's network rules deny its address");
  // The address itself is not told, or a guest could map a private network by its names.
  fail(ErrorKind::forbidden,
       "it leads to {}, which only an administrator can allow, by naming the host exactly: `roost egress allow {}`",
       obstacle, to_string(destination));
}

}  // namespace roost::gateway
