#include "gateway/packages.hpp"

#include <set>

namespace roost::gateway {
namespace {

constexpr std::size_t most_redirections = 256;

struct CargoConfiguration {
  std::string dl;
};
BOOST_DESCRIBE_STRUCT(CargoConfiguration, (), (dl))

std::string with_slash(const std::string& url) {
  return url.ends_with('/') ? url : url + "/";
}

}  // namespace

Packages::Packages(image::Registries registries, const image::Registries& defaults)
    : registries_(std::move(registries)) {
  std::erase_if(registries_, [](const auto& entry) { return entry.second.empty(); });
  for (auto& [tool, urls] : registries_) {
    std::set<std::string> seen;
    std::erase_if(urls, [&](const std::string& url) { return !seen.insert(url).second; });
    for (auto& url : urls) admit(url);
  }
  configure_tools(defaults);
}

/// The host's settings are an administrator's, so a mirror may be private.
void Packages::admit(std::string& url) {
  auto parsed = http::parse_url(url).value();
  Route route{.reaches_private = true};
  // A machine's loopback is its own, so a mirror on the host's needs a name.
  if (is_loopback(parsed.address.host)) {
    route.to = parsed.address;
    parsed.address.host = "mirror.roost.internal";
    parsed.authority = to_string(parsed.address);
    url = parsed.str();
  }
  hosts_[parsed.address] = route;
}

void Packages::configure_tools(const image::Registries& defaults) {
  std::vector<std::string> plain_pip_hosts;
  for (const auto& [tool, urls] : registries_) {
    const auto usual = defaults.find(tool);
    if (usual != defaults.end() && with_slash(usual->second.at(0)) == with_slash(urls.front())) continue;
    if (tool == "npm") environment_["NPM_CONFIG_REGISTRY"] = urls.front();
    if (tool.starts_with("npm @")) files_["/etc/roost/npmrc"] += fmt::format("{}={}\n", tool.substr(4), urls.front());
    if (tool == "pip") environment_["PIP_INDEX_URL"] = urls.front();
    if (tool == "pip extra") environment_["PIP_EXTRA_INDEX_URL"] = join(urls, " ");
    if (tool == "go") environment_["GOPROXY"] = join(urls, ",");
    if (tool == "cargo") {
      // Cargo looks in each folder above the one that it runs in.
      files_["/.cargo/config.toml"] =
          fmt::format("[source.crates-io]\nreplace-with = \"host\"\n[source.host]\nregistry = {}\n",
                      encode("sparse+" + with_slash(urls.front())));
    }
    for (const auto& url : urls) {
      if (tool.starts_with("pip") && url.starts_with("http:"))
        plain_pip_hosts.push_back(http::parse_url(url)->authority);
    }
  }
  if (!plain_pip_hosts.empty()) environment_["PIP_TRUSTED_HOST"] = join(plain_pip_hosts, " ");
  if (files_.contains("/etc/roost/npmrc")) environment_["NPM_CONFIG_GLOBALCONFIG"] = "/etc/roost/npmrc";
  if (defaults.contains("gosum") && !registries_.contains("gosum")) environment_["GOSUMDB"] = "off";
  // It would upload the list of a project's packages at each install, and be refused.
  environment_["NPM_CONFIG_AUDIT"] = "false";
}

void Packages::complete(Policy& policy, const MachineId& machine, const Destination& destination) const {
  if (const auto found = hosts_.find(destination); found != hosts_.end()) policy.registry = found->second;
  if (const auto found = redirections_.find(machine); found != redirections_.end()) {
    for (const auto& [place, path] : found->second) {
      if (place == destination) policy.redirections.push_back(path);
    }
  }
}

void Packages::note_redirection(const MachineId& machine, std::string_view location) {
  const auto url = http::parse_url(location);
  if (!url || hosts_.contains(url->address)) return;
  auto& recent = redirections_[machine];
  recent.emplace_back(url->address, url->prefix.empty() ? "/" : http::unescape(url->prefix));
  if (recent.size() > most_redirections) recent.pop_front();
}

bool Packages::is_cargo_configuration(const Destination& destination, std::string_view path) const {
  const auto index = registries_.find("cargo");
  if (index == registries_.end() || !path.ends_with("/config.json")) return false;
  const auto url = http::parse_url(index->second.front()).value();
  return url.address == destination && path == with_slash(url.prefix) + "config.json";
}

void Packages::note_cargo_configuration(std::string_view text) {
  // It may go on with markers in braces.
  const auto pattern = decode<CargoConfiguration>(text).dl;
  if (const auto url = http::parse_url(pattern.substr(0, pattern.find('{')))) hosts_.emplace(url->address, Route());
}

}  // namespace roost::gateway
