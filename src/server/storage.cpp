#include "server/storage.hpp"

#include "gateway/outbound.hpp"

namespace roost::server {
namespace {

void require_plain(std::string_view text, std::string_view key) {
  if (to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-/") != std::string::npos)
    fail(ErrorKind::invalid, "{} may hold only letters, digits and ._-/", key);
}

/// An administrator named it, so it may be private, and no user's rule applies.
Task<std::unique_ptr<ByteStream>> connect(const gateway::Dialer& dialer, http::BaseUrl server) {
  using Use = gateway::Dialer::Use;
  auto upstream = co_await dialer.dial(
      gateway::destination_of("http" + std::string(server.tls ? "s://" : "://") + server.authority),
      {.reaches_private = true}, server.tls ? Use::https : Use::raw);
  co_return std::move(upstream.stream);
}

}  // namespace

memory::Storage storage_of(const Home& home, const Settings& settings, const gateway::Dialer& dialer) {
  const auto place = settings.object_store.value_or(home.objects_folder());
  memory::Storage storage{
      .folder = home.root() / place, .usual_folder = home.objects_folder(), .is_shared = settings.role != Role::single};
  if (place.find("://") == std::string::npos) return storage;

  auto names = split(place.substr(5), '/');
  if (!place.starts_with("s3://") || names.empty())
    fail(ErrorKind::invalid, "object_store must be a folder, or look like s3://bucket/prefix");
  require_plain(place.substr(5), "object_store");
  require_plain(settings.s3_region, "s3_region");
  if (settings.s3_key_id.empty() || settings.s3_secret_key.empty())
    fail(ErrorKind::invalid, "an object_store in S3 needs s3_key_id and s3_secret_key");
  if (settings.s3_endpoint) gateway::require_safe_url(*settings.s3_endpoint, "s3_endpoint", true);
  if (settings.sts_endpoint) gateway::require_safe_url(*settings.sts_endpoint, "sts_endpoint", true);

  auto& account = storage.s3.emplace(names[0], "", settings.s3_region, settings.s3_endpoint);
  for (const auto& name : std::span(names).subspan(1)) account.prefix += name + "/";
  account.key = {settings.s3_key_id, settings.s3_secret_key};
  account.role = settings.s3_role;
  account.sts_endpoint = settings.sts_endpoint;
  account.connect = std::bind_front(connect, std::cref(dialer));
  return storage;
}

}  // namespace roost::server
