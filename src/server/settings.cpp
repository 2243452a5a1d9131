#include "server/settings.hpp"

#include <toml++/toml.h>

#include "base/file.hpp"
#include "gateway/outbound.hpp"
#include "http/ip.hpp"
#include "http/url.hpp"
#include "server/home.hpp"

namespace roost::server {
namespace {

std::vector<std::string> all_keys() {
  std::vector<std::string> keys;
  for_each_field<Settings>([&](std::string_view key, auto /*field*/) { keys.emplace_back(key); });
  return keys;
}

std::string variable_for(std::string key) {
  for (auto& letter : key) letter = static_cast<char>(std::toupper(letter));
  return "ROOST_" + key;
}

std::int64_t parse_whole(const std::string& key, const Json& value, std::int64_t most) {
  const auto count =
      parse_count(value.is_string() ? from_json<std::string>(value) : fmt::format("{}", value.as_double()));
  if (!count || *count > most) fail(ErrorKind::invalid, "{} must be a whole number from 0 to {}", key, most);
  return *count;
}

/// Over plain HTTP, anyone on the way could sign in as anyone.
void check_issuer(const std::string& issuer) {
  gateway::require_safe_url(issuer, "oidc_issuer", true);
  if (!issuer.starts_with("https:") && !gateway::is_loopback(gateway::destination_of(issuer).host))
    fail(ErrorKind::invalid, "oidc_issuer must begin with https://");
}

void check_own_address(const std::string& text) {
  const auto address = http::parse_address(text);
  if (!http::IpAddress::parse(address.host) || address.host == "0.0.0.0" || address.host == "::")
    fail(ErrorKind::invalid, "fleet_listen must be the IP address and port at which the others reach this host");
}

void check_fleet(const Settings& settings) {
  if (settings.role == Role::single) return;
  const auto require = [&](bool is_given, std::string_view what) {
    if (!is_given) fail(ErrorKind::invalid, "a fleet's {} needs {}", to_string(settings.role), what);
  };
  require(settings.database.has_value(), "a database in PostgreSQL");
  require(settings.object_store.value_or("").starts_with("s3://"), "an object_store in S3");
  require(settings.fleet_listen.has_value(), "fleet_listen");
  require(!settings.fleet_key.empty(), "fleet_key");
}

/// Each value is checked where it comes in, so that the error can say where that was.
void set(JsonObject& values, const std::string& key, Json value, const std::string& source) {
  try {
    if (key == "spares") value = parse_whole(key, value, 64);
    if (key == "request_rate") value = parse_whole(key, value, 1'000'000);
    const auto alone = from_json<Settings>(JsonObject{{key, value}});
    if (alone.listen) http::parse_address(*alone.listen);
    if (alone.public_url) http::parse_base_url(*alone.public_url);
    if (alone.pairing_time < 1s || alone.presence_time < 1s || alone.kvm_patience < 1s || alone.sign_in_time < 1s)
      fail(ErrorKind::invalid, "{} must be at least 1s", key);
    if (alone.github_poll < 50ms) fail(ErrorKind::invalid, "github_poll must be at least 50ms");
    if (alone.oidc_issuer) check_issuer(*alone.oidc_issuer);
    if (alone.backend) machine::parse_backend(*alone.backend);
    if (alone.preview_ports) api::parse_preview_ports(*alone.preview_ports);
    if (alone.preview_domain) api::parse_preview_domain(*alone.preview_domain);
    // These two are not quoted, since they may hold a password.
    if (alone.proxy && !http::parse_url(*alone.proxy))
      fail(ErrorKind::invalid, "proxy must look like http://proxy.example:3128");
    if (alone.database && !alone.database->starts_with("postgresql://") &&
        !alone.database->starts_with("postgres://")) {
      fail(ErrorKind::invalid, "database must look like postgresql://user@host/name");
    }
    if (alone.node_name) image::check_name(*alone.node_name, "a node");
    if (alone.fleet_listen) check_own_address(*alone.fleet_listen);
    if (alone.lease() < 2s) fail(ErrorKind::invalid, "lease_time must be at least 2s");
    if (!alone.nomad_address.starts_with("unix:")) http::parse_base_url(alone.nomad_address);
    if (key == "fleet_key" && alone.fleet_key.size() < 32)
      fail(ErrorKind::invalid, "fleet_key must have 32 characters or more; `openssl rand -hex 32` makes one");
    if (alone.secret_key && alone.secret_key->size() != 64)
      fail(ErrorKind::invalid, "secret_key must have 64 characters; `openssl rand -hex 32` makes one");
    if (alone.dns_server && !http::IpAddress::parse(http::parse_address(*alone.dns_server).host)) {
      fail(ErrorKind::invalid, "dns_server must be an IP address and a port, like 10.0.0.2:53");
    }
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "{}: {}", source, error.what());
  }
  values[key] = value;
}

toml::table parse_file(const fs::path& file) {
  try {
    return toml::parse(read_file_if_present(file).value_or(""));
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::invalid, "{}, line {}: this is not valid TOML in UTF-8: {}", file.string(),
         error.source().begin.line, printable(error.description()));
  }
}

void read_settings_file(JsonObject& values, const fs::path& file) {
  const auto keys = all_keys();
  for (const auto& [name, node] : parse_file(file)) {
    const std::string key(name.str());
    const auto source = fmt::format("{}, line {}", file.string(), name.source().begin.line);
    if (std::ranges::find(keys, key) == keys.end()) {
      fail(ErrorKind::invalid, "{}: unknown key '{}'; the keys are: {}", source, printable(key, 40), join(keys, ", "));
    }
    if (!node.is_string() && !node.is_number())
      fail(ErrorKind::invalid, "{}: {} must be a string or a number", source, key);
    set(values, key, node.is_string() ? Json(node.as_string()->get()) : Json(node.value_or(-1.0)), source);
  }
}

}  // namespace

std::string flag_for(std::string key) {
  std::ranges::replace(key, '_', '-');
  return "--" + key;
}

Settings load_settings(const fs::path& file, const Flags& flags) {
  JsonObject values;
  // Nomad gives a task its own.
  if (const auto token = environment("NOMAD_TOKEN")) values["nomad_token"] = to_json(*token);
  read_settings_file(values, file);
  for (const auto& key : all_keys()) {
    if (const auto value = environment(variable_for(key))) set(values, key, to_json(*value), variable_for(key));
  }
  for (const auto& [key, value] : flags) set(values, key, to_json(value), flag_for(key));
  if (values.contains("tls_cert") != values.contains("tls_key")) {
    fail(ErrorKind::invalid, "tls_cert and tls_key go together: give both, or neither");
  }
  if (values.contains("oidc_issuer") != values.contains("oidc_client_id")) {
    fail(ErrorKind::invalid, "oidc_issuer and oidc_client_id go together: give both, or neither");
  }
  auto settings = from_json<Settings>(values);
  check_fleet(settings);
  return settings;
}

void remember_setting(const fs::path& file, const std::string& key, const std::string& value) {
  auto text = read_file_if_present(file).value_or("");
  // At the top, where it is in no table; but after a byte order mark.
  text.insert(text.starts_with("\xEF\xBB\xBF") ? 3 : 0, fmt::format("{} = {}\n", key, encode(value)));
  write_file_durably(file, text);
}

}  // namespace roost::server
