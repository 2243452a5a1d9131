#include "api/preview_settings.hpp"

#include "http/ip.hpp"

namespace roost::api {

PortRange parse_preview_ports(std::string_view text) {
  const auto dash = text.find('-');
  const auto first = parse_count(text.substr(0, dash)).value_or(0);
  const auto last = dash == std::string_view::npos ? 0 : parse_count(text.substr(dash + 1)).value_or(0);
  if (first < 1 || last < first || last > 65535)
    fail(ErrorKind::invalid, "preview_ports must be a range of ports, like 7421-7520");
  return {static_cast<int>(first), static_cast<int>(last)};
}

std::string parse_preview_domain(std::string_view text) {
  const auto name = http::normalize_host(text);
  if (!name || http::IpAddress::parse(*name))
    fail(ErrorKind::invalid, "preview_domain must be a DNS name with no port, like previews.example.org");
  return *name;
}

}  // namespace roost::api
