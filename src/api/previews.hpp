#pragma once

#include "api/preview_settings.hpp"
#include "api/router.hpp"
#include "identity/secrets.hpp"
#include "machine/machines.hpp"

namespace roost::api {

struct Preview;

struct PreviewInfo {
  PreviewId id;
  MachineId machine;
  int port = 0;
  std::string link;  ///< Whoever has it can use the preview.
  Time created_at;
  Time expires_at;
  std::optional<std::string> warning;  ///< What else it takes for the link to work.
};
BOOST_DESCRIBE_STRUCT(PreviewInfo, (), (id, machine, port, link, created_at, expires_at, warning))

/// Ports of machines that browsers reach through this server. Each has an origin of its own: a port of this host, or
/// a name under the previews' domain.
class Previews {
 public:
  static store::Schema schema();

  struct Parts {
    store::Database& database;
    identity::Secrets& secrets;
    machine::Machines& machines;
    const Site& site;
    const http::Listener& listener;
    http::TlsServer* tls;
  };
  Previews(const Parts& parts, const PreviewSettings& settings);

  /// Takes up those of an earlier server. Call run() next.
  Task<> open();

  /// Until it is cancelled.
  Task<> run();

  Task<PreviewInfo> add(UserId owner, MachineId machine, int port, Duration lifetime);

  /// Those that have not ended.
  std::vector<PreviewInfo> list(const UserId& owner) const;

  /// Also closes its connections.
  Task<> revoke(UserId owner, PreviewId id);

  /// Sees each request to the server's own port first, and answers those for a preview's name.
  Task<std::optional<http::Response>> intercept(http::Request& request);

  machine::Machines& machines() const { return parts_.machines; }

 private:
  using Held = std::shared_ptr<Preview>;

  PreviewInfo describe(const Preview& preview) const;
  bool is_live(const Preview& preview) const;
  Held longest_ended() const;
  std::optional<http::Listener> try_listen(int port) const;
  std::optional<http::Listener> free_port() const;

  /// A free one, or else that of the preview that ended first.
  Task<std::optional<http::Listener>> claim_port();
  Task<> move_to_free_port(Held preview);

  /// With no listener, under the domain.
  void publish(const Held& preview, std::optional<http::Listener> listener);
  Task<> forget(Held preview);
  Task<> sweep();

  Parts parts_;
  http::BaseUrl app_;
  std::optional<std::string> domain_;
  PortRange ports_;
  Duration awake_;
  std::map<PreviewId, Held> previews_;
  Mutex changing_;
};

}  // namespace roost::api
