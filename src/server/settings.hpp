#pragma once

#include <map>

#include "api/preview_settings.hpp"
#include "base/fd.hpp"
#include "fleet/nomad.hpp"
#include "governance/terms.hpp"
#include "identity/openid.hpp"
#include "machine/backends.hpp"
#include "machine/spec.hpp"

namespace roost::server {

inline constexpr const char* default_listen = "127.0.0.1:7420";

BOOST_DEFINE_ENUM_CLASS(LogFormat, text, json)
BOOST_DEFINE_ENUM_CLASS(Role, single, server, worker)

struct FleetSettings : fleet::NomadSettings {
  Role role = Role::single;
  std::optional<std::string> node_name;
  std::optional<std::string> fleet_listen;
  std::string fleet_key;
  std::optional<std::string> secret_key;
  std::optional<Duration> lease_time;
  Duration drain_time = 10min;

  /// A worker's is longer, so that its machines outlast a change of leader, and an outage of the database.
  Duration lease() const { return lease_time.value_or(role == Role::worker ? 60s : 15s); }
};
BOOST_DESCRIBE_STRUCT(FleetSettings, (),
                      (role, node_name, fleet_listen, fleet_key, secret_key, lease_time, drain_time, nomad_address,
                       nomad_token, nomad_namespace, nomad_service))

/// Each is also a key in roost.toml, a variable ROOST_KEY, and a flag of `roost up`.
struct Settings : machine::Policy,
                  api::PreviewSettings,
                  identity::OpenIdSettings,
                  governance::Retention,
                  FleetSettings {
  std::optional<std::string> listen;
  std::optional<std::string> public_url;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;
  Duration pairing_time = 10min;
  Duration presence_time = 30s;
  std::optional<std::string> backend;
  std::string agent;
  Bytes output_quota = gibibytes(2);
  Duration approval_hold = 60s;
  Duration github_poll = 60s;
  std::optional<std::string> proxy;
  std::optional<std::string> extra_ca;
  std::optional<std::string> dns_server;
  std::optional<std::string> database;
  Bytes memory_quota = gibibytes(1);
  std::optional<std::string> object_store;
  std::optional<std::string> s3_endpoint;
  std::string s3_region = "us-east-1";
  std::string s3_key_id;
  std::string s3_secret_key;
  std::optional<std::string> s3_role;
  std::optional<std::string> sts_endpoint;
  LogFormat log_format = LogFormat::text;
  int request_rate = 200;

  machine::BackendChoice backend_choice() const { return machine::parse_backend(backend.value_or("auto")); }
};
BOOST_DESCRIBE_STRUCT(Settings, (FleetSettings),
                      (listen, public_url, tls_cert, tls_key, pairing_time, presence_time, backend, agent, idle_pause,
                       idle_stop, lifetime, ram_limit, start_wait, disk_reserve, output_quota, approval_hold, proxy,
                       extra_ca, dns_server, database, memory_quota, object_store, s3_endpoint, s3_region, s3_key_id,
                       s3_secret_key, s3_role, github_poll, sts_endpoint, preview_ports, preview_domain, preview_awake,
                       spares, kvm_patience, oidc_issuer, oidc_client_id, oidc_client_secret, oidc_domains,
                       sign_in_time, keep_transcripts, keep_disks, keep_audit, log_format, request_rate, idle_archive))

using Flags = std::map<std::string, std::string>;

/// Flags, then the environment, then the file. An error names the key and where it was set.
Settings load_settings(const fs::path& file, const Flags& flags);

/// Adds a key that the file lacks, and keeps all else in it.
void remember_setting(const fs::path& file, const std::string& key, const std::string& value);

/// "idle_pause" gives "--idle-pause".
std::string flag_for(std::string key);

}  // namespace roost::server
