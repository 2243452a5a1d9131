#include "http/ip.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::http {
namespace {

constexpr std::size_t v4_start = 12;
constexpr IpAddress v4_prefix{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF}};

}  // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  if (text.find('\0') != std::string::npos) return std::nullopt;
  auto address = v4_prefix;
  if (::inet_pton(AF_INET, text.c_str(), &address.bytes[v4_start]) == 1) return address;
  if (::inet_pton(AF_INET6, text.c_str(), address.bytes.data()) == 1) return address;
  return std::nullopt;
}

std::optional<IpAddress> IpAddress::of(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return std::nullopt;
  auto result = v4_prefix;
  if (address->sa_family == AF_INET) {
    std::memcpy(&result.bytes[v4_start], &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, 4);
  } else {
    std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr, 16);
  }
  return result;
}

bool IpAddress::is_v4() const {
  return std::equal(bytes.begin(), bytes.begin() + v4_start, v4_prefix.bytes.begin());
}

bool IpAddress::is_in(std::string_view network) const {
  const auto parts = split(network, '/');
  const auto first = parse(parts.at(0)).value();
  const auto bits = parse_count(parts.at(1)).value() + (first.is_v4() ? 96 : 0);
  for (int bit = 0; bit < bits; ++bit) {
    if (((bytes.at(bit / 8) ^ first.bytes.at(bit / 8)) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

std::string IpAddress::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return is_v4() ? ::inet_ntop(AF_INET, &bytes[v4_start], text.data(), text.size())
                 : ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::vector<IpAddress> own_addresses() {
  ifaddrs* first = nullptr;
  check(::getifaddrs(&first), "list this host's addresses");
  std::vector<IpAddress> addresses;
  for (const auto* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (const auto address = IpAddress::of(entry->ifa_addr)) addresses.push_back(*address);
  }
  ::freeifaddrs(first);
  return addresses;
}

std::optional<std::string> normalize_host(std::string_view text) {
  auto host = to_lower(text);
  if (const auto address = IpAddress::parse(host)) return address->str();
  if (host.ends_with('.')) host.pop_back();
  const auto labels = split(host, '.');
  const bool is_name = !labels.empty() && host.size() <= 253 && join(labels, ".") == host &&
                       host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos &&
                       std::ranges::all_of(labels, [](const auto& label) { return label.size() <= 63; });
  if (!is_name || labels.back().starts_with("0x") ||
      labels.back().find_first_not_of("0123456789") == std::string::npos) {
    return std::nullopt;
  }
  return host;
}

}  // namespace roost::http
