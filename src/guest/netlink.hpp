#pragma once

// Just enough of netlink to set up the tenant's network. The usual libraries for it are under the GPL, which a static
// roost-init cannot link.

#include <cstdint>
#include <string>
#include <vector>

namespace roost::guest::netlink {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(std::uint16_t type, std::string_view payload);
std::string nested(std::uint16_t type, std::string_view attributes);
std::string text(std::uint16_t type, std::string_view value);

/// In network byte order, as nftables takes its numbers.
std::string number(std::uint16_t type, std::uint32_t value);

struct Message {
  std::uint16_t type = 0;
  std::uint16_t flags = 0;
  std::string payload;
};

/// Sends them together, and throws the first failure. `action` is for the error.
void send(int protocol, const std::vector<Message>& messages, std::string_view action);

}  // namespace roost::guest::netlink
