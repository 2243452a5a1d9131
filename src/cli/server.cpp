#include "server/server.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Setting {
  const char* key;
  const char* value;
  const char* help;
};

constexpr auto settings = std::to_array<Setting>({
    {"listen", "ADDRESS", "Where to listen; port 0 picks a free one [127.0.0.1:7420]"},
    {"public_url", "URL", "Where phones reach it, if that is through a proxy"},
    {"tls_cert", "FILE", "Serve HTTPS, with this certificate chain, as PEM"},
    {"tls_key", "FILE", "Its key"},
    {"preview_ports", "RANGE", "Each preview listens on one of these [the 100 after the server's own]"},
    {"preview_domain", "NAME", "Give each preview a name under this one instead, on the server's own port"},
    {"preview_awake", "TIME", "How long after a request the traffic on a preview's sockets keeps it awake [15m]"},
    {"pairing_time", "TIME", "How long a pairing code is good [10m]"},
    {"presence_time", "TIME", "How long a device that has gone silent counts as looking at a session [30s]"},
    {"backend", "NAME", "auto, firecracker, qemu or container; auto is always a virtual machine [auto]"},
    {"kvm_patience", "TIME", "KVM counts as working if a kernel boots on it this soon [6s]"},
    {"spares", "COUNT", "How many new machines are kept started ahead [1]"},
    {"agent", "NAME", "The agent of a session that names none"},
    {"idle_pause", "TIME", "Pause a machine that is idle for this long; 0 is never [60s]"},
    {"idle_stop", "TIME", "Stop a machine that is paused for this long; 0 is never [7d]"},
    {"idle_archive", "TIME", "Move a disk to the object store once it is stopped for this long; 0 is never [30d]"},
    {"lifetime", "TIME", "Of a disposable machine that names none [1h]"},
    {"ram_limit", "SIZE", "For all machines that are awake [7/8 of the host's RAM]"},
    {"start_wait", "TIME", "How long a start waits for RAM [30s]"},
    {"disk_reserve", "SIZE", "Kept free for the database, on top of room for the machines' RAM [256M]"},
    {"output_quota", "SIZE", "How much output a session keeps [2G]"},
    {"approval_hold", "TIME", "How long a connection waits for an approval [60s]"},
    {"github_poll", "TIME", "How often GitHub is asked about a session's pull request [60s]"},
    {"proxy", "URL", "The HTTP proxy through which this host reaches the internet"},
    {"extra_ca", "FILE", "Further certificate authorities to trust, as PEM"},
    {"dns_server", "ADDRESS", "Resolve the names that machines ask for there [the host's own]"},
    {"database", "URL", "PostgreSQL, instead of SQLite in the home"},
    {"memory_quota", "SIZE", "Of each user's notes [1G]"},
    {"object_store", "PLACE", "For memory and archived disks: a folder, or s3://bucket/prefix [objects, in the home]"},
    {"s3_endpoint", "URL", "An S3 server other than AWS"},
    {"s3_region", "NAME", "[us-east-1]"},
    {"s3_key_id", "ID", "Its access key"},
    {"s3_secret_key", "KEY", "Better given in ROOST_S3_SECRET_KEY, which other users cannot see"},
    {"s3_role", "ARN", "Use credentials from STS that reach one user's prefix"},
    {"sts_endpoint", "URL", "[s3_endpoint, or AWS]"},
    {"oidc_issuer", "URL", "An OpenID Connect provider through which people sign in"},
    {"oidc_client_id", "ID", "Roost's id there"},
    {"oidc_client_secret", "SECRET", "Better given in ROOST_OIDC_CLIENT_SECRET, which other users cannot see"},
    {"oidc_domains", "LIST", "Whoever signs in with an address in one of these becomes a member [none]"},
    {"sign_in_time", "TIME", "How long a sign-in lasts [30d]"},
    {"keep_transcripts", "TIME", "Remove a session's log this long after its last event; 0 is never [0]"},
    {"keep_disks", "TIME", "Remove a machine this long after its last use; 0 is never [0]"},
    {"keep_audit", "TIME", "Remove audit records when they are this old; 0 is never [0]"},
    {"request_rate", "COUNT", "How many requests a second each member may make; 0 is no limit [200]"},
    {"log_format", "FORMAT", "text or json [text]"},
    {"role", "ROLE", "single; or in a fleet, server or worker [single]"},
    {"node_name", "NAME", "A worker's, which must stay the same [the host's]"},
    {"fleet_listen", "ADDRESS", "Where the fleet's other processes reach this one"},
    {"fleet_key", "SECRET", "By which servers and workers know each other; better given in ROOST_FLEET_KEY"},
    {"secret_key", "SECRET", "The servers' secret.key; better given in ROOST_SECRET_KEY"},
    {"lease_time", "TIME", "How long it may be out of touch with the database [a server 15s, a worker 60s]"},
    {"drain_time", "TIME", "How long a drain waits for work that it cannot move [10m]"},
    {"nomad_address", "URL", "Nomad's API, or unix:PATH [http://127.0.0.1:4646]"},
    {"nomad_token", "TOKEN", "Better given in ROOST_NOMAD_TOKEN"},
    {"nomad_namespace", "NAME", "[default]"},
    {"nomad_service", "NAME", "The workers' service there [roost-worker]"},
});

Task<int> up(const Invocation& invocation) {
  server::Flags flags;
  for (const auto& setting : settings) {
    if (const auto value = invocation.find(server::flag_for(setting.key))) flags[setting.key] = *value;
  }
  for (const char* key : {"extra_ca", "object_store", "tls_cert", "tls_key"}) {
    if (flags.contains(key) && flags[key].find("://") == std::string::npos) flags[key] = fs::absolute(flags[key]);
  }
  const auto home = server::Home::from_environment();
  if (const auto report = invocation.count("--report-to")) {
    co_await serve_detached(home, flags, Fd(static_cast<int>(*report)));
    co_return 0;
  }

  const auto announce = [&](const api::ServerAddress& address) {
    print_result(invocation, to_json(address), fmt::format("Roost is up at {} (process {})", address.url, address.pid));
  };
  const auto loaded = co_await prepare_home(home, flags);
  const bool offers_pairing = !invocation.wants_json() && !is_remote() && loaded.role == server::Role::single;
  if (invocation.has("--detach")) {
    announce(co_await start_detached(home, flags));
    if (offers_pairing) co_await offer_pairing();
    co_return 0;
  }

  Condition ready;
  const auto greet = [&]() -> Task<> {
    co_await ready.wait();
    // A code is a secret, and anything but a terminal is likely a log.
    if (offers_pairing && ::isatty(STDERR_FILENO) == 1)
      co_await offer_pairing();
    else if (offers_pairing)
      say(fmt::format("`{} pair` pairs a phone or a browser.", own_name()));
    co_await forever();
  };
  co_await race(greet(), server::run_server(home, loaded, [&](const api::ServerAddress& address) {
                  announce(address);
                  ready.notify();
                }));
  co_return 0;
}

Task<int> down(const Invocation& invocation) {
  if (!is_remote() && !server::Home::from_environment().running_server()) {
    const auto home = server::Home::from_environment();
    if (!home.has_live_machines()) {
      say("No server is running.");
      print_result(invocation, JsonObject{{"url", nullptr}, {"pid", nullptr}});
      co_return 0;
    }
    // A server that crashed or was terminated left machines running, and only a server can put them to sleep.
    co_await start_detached(home, {{"listen", "127.0.0.1:0"}});
  }
  const auto reply = co_await call("POST", "/server/shutdown");
  if (!is_remote()) co_await until_process_ends(from_json<api::ServerAddress>(reply).pid);
  print_result(invocation, reply, is_remote() ? "Roost is going down." : "Roost is down, and its machines are asleep.");
  co_return 0;
}

}  // namespace

void add_server_commands(std::vector<Command>& commands) {
  std::vector<Option> options{{"--detach", "Run it in the background"}, {"--report-to FD", ""}};
  for (const auto& [key, value, help] : settings) options.push_back({server::flag_for(key) + " " + value, help});
  commands.push_back({"up", "Start the server", options, up});
  commands.push_back({"down", "Put the machines to sleep, then stop the server", {}, down});
}

}  // namespace roost::cli
