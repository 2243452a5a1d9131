#pragma once

#include "base/json.hpp"

namespace roost::api {

struct PreviewSettings {
  std::optional<std::string> preview_ports;
  std::optional<std::string> preview_domain;
  Duration preview_awake = 15min;
};

struct PortRange {
  int first = 0;
  int last = 0;
};

/// "7421-7520". Throws `invalid`.
PortRange parse_preview_ports(std::string_view text);

/// Gives the name in its usual form. Throws `invalid`.
std::string parse_preview_domain(std::string_view text);

}  // namespace roost::api
