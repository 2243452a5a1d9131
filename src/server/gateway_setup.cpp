#include "server/gateway_setup.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "gateway/host_settings.hpp"

namespace roost::server {
namespace {

/// Those of the setting, and those that an administrator added to the host, as for a proxy that intercepts.
std::string extra_authorities(const Home& home, const Settings& settings) {
  std::vector<std::string> certificates;
  if (settings.extra_ca) {
    const auto file = home.root() / *settings.extra_ca;
    certificates = http::split_certificates(read_file(file));
    if (certificates.empty()) fail(ErrorKind::invalid, "extra_ca: {} holds no certificate in PEM form", file.string());
  }
  std::error_code missing;
  for (const auto& entry : fs::recursive_directory_iterator("/usr/local/share/ca-certificates",
                                                            fs::directory_options::skip_permission_denied, missing)) {
    if (entry.path().extension() != ".crt" || ::access(entry.path().c_str(), R_OK) < 0) continue;
    std::ranges::move(http::split_certificates(read_file(entry)), std::back_inserter(certificates));
  }
  return join(certificates, "");
}

}  // namespace

gateway::Uplink uplink_of(const Home& home, const Settings& settings, std::uint16_t own_port) {
  gateway::Uplink uplink{.extra_authorities = extra_authorities(home, settings), .own_port = own_port};
  if (settings.proxy) uplink.proxy = http::parse_url(*settings.proxy);
  if (settings.dns_server) uplink.dns_server = http::parse_address(*settings.dns_server);
  return uplink;
}

gateway::Gateway::Setup gateway_setup(const Home& home, const Settings& settings, std::uint16_t own_port) {
  const auto defaults = home.images().find_image(image::default_image).value_or(image::Image()).registries;
  const auto registries = gateway::find_registries({.variable = environment, .find_program = find_program}, defaults);
  return {home.authority_file(), uplink_of(home, settings, own_port), {registries, defaults}, settings.approval_hold};
}

}  // namespace roost::server
