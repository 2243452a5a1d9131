#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

struct sockaddr;

namespace roost::http {

/// IPv4 is held in its mapped form, ::ffff:a.b.c.d, so that one address has one value however it was written.
struct IpAddress {
  std::array<std::uint8_t, 16> bytes{};

  static std::optional<IpAddress> parse(const std::string& text);
  static std::optional<IpAddress> of(const sockaddr* address);

  bool is_v4() const;

  /// `network` is like "10.0.0.0/8" or "fc00::/7".
  bool is_in(std::string_view network) const;

  std::string str() const;
  auto operator<=>(const IpAddress&) const = default;
};

/// Those of this host's interfaces.
std::vector<IpAddress> own_addresses();

/// The one way to write a host: an IP address in its usual form, or a DNS name in lower case with no final dot. Nothing
/// for other text, such as "0x7f.1", which programs read in different ways.
std::optional<std::string> normalize_host(std::string_view text);

}  // namespace roost::http
