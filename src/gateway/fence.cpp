#include "gateway/fence.hpp"

#include "gateway/policy.hpp"

namespace roost::gateway {
namespace {

bool is_network(const std::string& entry) {
  return entry.find('/') != std::string::npos;
}

/// Nothing unless it begins with an address.
std::optional<std::string> parse_network(const std::string& text) {
  const auto slash = text.find('/');
  const auto address = http::IpAddress::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  const std::int64_t most = address->is_v4() ? 32 : 128;
  const auto bits = slash == std::string::npos ? most : parse_count(text.substr(slash + 1)).value_or(-1);
  if (bits < 0 || bits > most) fail(ErrorKind::invalid, "'{}' is not a network like 10.0.0.0/8", printable(text, 80));
  return fmt::format("{}/{}", address->str(), bits);
}

}  // namespace

Fence Fence::normalized() const {
  if (closed.size() + open.size() > 1000) fail(ErrorKind::invalid, "there can be up to 1000 networks and hosts");
  Fence fence{to_string(parse_level(level))};
  for (const auto& entry : closed) {
    const auto network = parse_network(entry);
    if (!network)
      fail(ErrorKind::invalid, "only addresses and networks can be denied, and '{}' is neither", printable(entry, 80));
    fence.closed.push_back(*network);
  }
  for (const auto& entry : open) {
    const auto network = parse_network(entry);
    fence.open.push_back(network ? *network : HostPattern::parse(entry).str());
  }
  return fence;
}

bool Fence::shuts_out(const Destination& destination, Route& route) const {
  const auto names_it = [&](const std::string& one) {
    return !is_network(one) && HostPattern::parse(one).matches(destination);
  };
  if (closed.empty() || std::ranges::any_of(open, names_it)) return false;
  route.closed_networks = closed;
  std::ranges::copy_if(open, std::back_inserter(route.open_networks), is_network);
  if (std::ranges::count(closed, "0.0.0.0/0") == 0) return false;
  route.closed_networks = {"0.0.0.0/0", "::/0"};
  // Then not even the name is looked up, which could itself carry data out.
  return route.open_networks.empty();
}

}  // namespace roost::gateway
