#include "api/previews.hpp"

#include "api/port_relay.hpp"
#include "api/preview_visit.hpp"
#include "base/log.hpp"
#include "http/ip.hpp"

namespace roost::api {
namespace {

using store::Transaction;

constexpr int default_port_count = 100;
constexpr std::size_t most_previews = 100;
constexpr Duration longest_lifetime = 30 * 24h;

/// An ended preview keeps its origin for this long: its link says what became of it, and a page of it that is still
/// open does not share an origin with the next.
constexpr Duration afterlife = 7 * 24h;

/// A host's name can have no underscore.
std::string label_of(const PreviewId& id) {
  return replace_all(id.str(), "_", "-");
}

Task<http::Response> serve(std::shared_ptr<Preview> preview, const machine::Machines& machines,
                           http::Request& request) {
  auto machine = machines.find(preview->owner, preview->machine);
  return visit(std::move(preview), std::move(machine), request);
}

}  // namespace

store::Schema Previews::schema() {
  return {"previews", {R"(
    CREATE TABLE previews (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL,
      machine_id TEXT NOT NULL,
      port BIGINT NOT NULL,
      host_port BIGINT,
      created_at BIGINT NOT NULL,
      expires_at BIGINT NOT NULL,
      is_revoked BIGINT NOT NULL
    );
  )"}};
}

Previews::Previews(const Parts& parts, const PreviewSettings& settings)
    : parts_(parts),
      app_(http::parse_base_url(parts.site.app_url())),
      ports_{parts.listener.address.port + 1, std::min(parts.listener.address.port + default_port_count, 65535)},
      awake_(settings.preview_awake) {
  if (settings.preview_domain) domain_ = parse_preview_domain(*settings.preview_domain);
  if (settings.preview_ports) ports_ = parse_preview_ports(*settings.preview_ports);
}

Task<> Previews::open() {
  const auto rows = co_await parts_.database.read([](Transaction& sql) {
    return sql.query(
        "SELECT id, owner_id, machine_id, port, host_port, created_at, expires_at, is_revoked FROM previews");
  });
  std::vector<Held> displaced;
  for (const auto& row : rows) {
    const auto one = std::make_shared<Preview>();
    row.read(one->id, one->owner, one->machine, one->port, one->host_port, one->created_at, one->expires_at,
             one->is_revoked);
    auto listener = domain_ || !one->host_port ? std::nullopt : try_listen(*one->host_port);
    if (domain_ || listener) {
      publish(one, std::move(listener));
    } else {
      displaced.push_back(one);
    }
  }
  for (const auto& one : displaced) co_await move_to_free_port(one);
}

Task<> Previews::move_to_free_port(Held preview) {
  std::optional<http::Listener> listener;
  if (is_live(*preview)) listener = co_await claim_port();
  if (!listener) {
    if (is_live(*preview)) log::warn("preview {} is dropped, since none of preview_ports is free", preview->id);
    co_return co_await forget(preview);
  }
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE previews SET host_port = ? WHERE id = ?", listener->address.port, preview->id);
  });
  publish(preview, std::move(listener));
}

Task<> Previews::run() {
  const auto close = [this]() -> Task<> {
    for (const auto& [id, preview] : std::exchange(previews_, {})) co_await preview->listener.close();
  };
  co_await finally(sweep(), close());
}

Task<> Previews::sweep() {
  for (;; co_await sleep_for(1h)) {
    const auto turn = co_await changing_.lock();
    try {
      for (auto oldest = longest_ended(); oldest && now() - oldest->expires_at > afterlife; oldest = longest_ended())
        co_await forget(oldest);
    } catch (const Error& error) {
      log::warn("cannot remove old previews: {}", error.what());
    }
  }
}

Task<PreviewInfo> Previews::add(UserId owner, MachineId machine, int port, Duration lifetime) {
  if (port < 1 || port > 65535) fail(ErrorKind::invalid, "name the port in the machine, from 1 to 65535");
  require_tenants_port(port);
  if (lifetime < 1s || lifetime > longest_lifetime) fail(ErrorKind::invalid, "a preview lasts from 1s to 30d");
  const auto turn = co_await changing_.lock();
  if (list(owner).size() >= most_previews)
    fail(ErrorKind::conflict, "you can have up to {} previews; `roost preview rm` ends one", most_previews);

  std::optional<http::Listener> listener;
  if (!domain_) listener = co_await claim_port();
  if (!domain_ && !listener) {
    fail(ErrorKind::conflict,
         "none of the ports {}-{} is free; `roost preview rm` ends a preview, and the setting preview_ports gives more",
         ports_.first, ports_.last);
  }
  const auto one = std::make_shared<Preview>();
  one->id = PreviewId::generate();
  one->owner = owner;
  one->machine = machine;
  one->port = port;
  if (listener) one->host_port = listener->address.port;
  one->created_at = now();
  one->expires_at = one->created_at + lifetime;
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute(
        "INSERT INTO previews (id, owner_id, machine_id, port, host_port, created_at, expires_at, is_revoked)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, 0)",
        one->id, owner, machine, port, one->host_port, one->created_at, one->expires_at);
  });
  publish(one, std::move(listener));
  co_return describe(*one);
}

std::vector<PreviewInfo> Previews::list(const UserId& owner) const {
  std::vector<PreviewInfo> found;
  for (const auto& [id, preview] : previews_) {
    if (preview->owner == owner && is_live(*preview)) found.push_back(describe(*preview));
  }
  return found;
}

Task<> Previews::revoke(UserId owner, PreviewId id) {
  const auto found = previews_.find(id);
  if (found == previews_.end() || found->second->owner != owner || !is_live(*found->second))
    fail(ErrorKind::not_found, "there is no preview {}; `roost preview ls` lists them", id);
  const auto preview = found->second;
  const auto time = now();
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE previews SET is_revoked = 1, expires_at = ? WHERE id = ?", time, id);
  });
  preview->is_revoked = true;
  preview->expires_at = time;
  preview->revoked.notify();
}

Task<std::optional<http::Response>> Previews::intercept(http::Request& request) {
  if (!domain_) co_return std::nullopt;
  const auto host = to_lower(request.head().headers.find("Host").value_or(""));
  const auto name = http::normalize_host(host.substr(0, host.find(':'))).value_or("");
  if (!name.starts_with("v-") || !name.ends_with("." + *domain_) || name == app_.address.host) co_return std::nullopt;
  for (const auto& [id, preview] : previews_) {
    if (name == label_of(id) + "." + *domain_) co_return co_await serve(preview, parts_.machines, request);
  }
  co_return preview_error_page(404, "there is no such preview; make one in the app, or with `roost preview`");
}

PreviewInfo Previews::describe(const Preview& preview) const {
  PreviewInfo info{preview.id, preview.machine, preview.port, preview.link(), preview.created_at, preview.expires_at};
  const bool is_proxied = app_.address.port != parts_.listener.address.port || (app_.tls && parts_.tls == nullptr);
  if (preview.host_port && is_proxied) {
    info.warning = fmt::format(
        "The proxy in front of Roost must pass on port {0} too, as after `tailscale serve --bg --https={0} {0}`. "
        "docs/previews.md has the steps.",
        *preview.host_port);
  }
  return info;
}

bool Previews::is_live(const Preview& preview) const {
  return !preview.has_ended() && parts_.machines.find(preview.owner, preview.machine);
}

Previews::Held Previews::longest_ended() const {
  Held oldest;
  for (const auto& [id, preview] : previews_) {
    if (!is_live(*preview) && (!oldest || preview->expires_at < oldest->expires_at)) oldest = preview;
  }
  return oldest;
}

std::optional<http::Listener> Previews::try_listen(int port) const {
  // Behind a proxy, the app's port may be free here, and would give a preview the app's origin.
  if (port == app_.address.port) return std::nullopt;
  try {
    return http::listen_tcp({parts_.listener.address.host, static_cast<std::uint16_t>(port)});
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<http::Listener> Previews::free_port() const {
  for (int port = ports_.first; port <= ports_.last; ++port) {
    if (auto listener = try_listen(port)) return listener;
  }
  return std::nullopt;
}

Task<std::optional<http::Listener>> Previews::claim_port() {
  while (true) {
    if (auto listener = free_port()) co_return listener;
    const auto oldest = longest_ended();
    if (!oldest) co_return std::nullopt;
    co_await forget(oldest);
  }
}

void Previews::publish(const Held& preview, std::optional<http::Listener> listener) {
  const auto address = listener ? http::Address{app_.address.host, listener->address.port}
                                : http::Address{label_of(preview->id) + "." + domain_.value(), app_.address.port};
  auto authority = to_string(address);
  if (address.port == (app_.tls ? 443 : 80)) authority.resize(authority.rfind(':'));
  preview->origin = (app_.tls ? "https://" : "http://") + authority;
  preview->host_port = listener ? std::optional<int>(address.port) : std::nullopt;
  preview->link_key = to_hex(parts_.secrets.derive("preview link " + preview->id.str())).substr(0, 32);
  preview->cookie_value = to_hex(parts_.secrets.derive("preview cookie " + preview->id.str())).substr(0, 32);
  preview->awake = awake_;
  previews_.emplace(preview->id, preview);
  if (!listener) return;
  preview->listener.spawn(http::serve(std::move(listener->socket),
                                      std::bind_front(serve, preview, std::cref(parts_.machines)), parts_.tls));
}

Task<> Previews::forget(Held preview) {
  co_await parts_.database.write(
      [&](Transaction& sql) { sql.execute("DELETE FROM previews WHERE id = ?", preview->id); });
  co_await preview->listener.close();
  previews_.erase(preview->id);
}

}  // namespace roost::api
