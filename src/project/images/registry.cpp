#include "project/images/registry.hpp"

#include <fcntl.h>
#include <toml++/toml.h>

#include "base/digest.hpp"

namespace roost::project {
namespace {

constexpr Duration longest_silence = 2min;
constexpr int most_redirections = 5;
constexpr const char* manifest_types =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

struct Token {
  std::optional<std::string> token;
  std::optional<std::string> access_token;
};
BOOST_DESCRIBE_STRUCT(Token, (), (token, access_token))

/// Settings that cannot be read name no registry.
std::optional<std::string> hosts_own_registry() {
  try {
    return std::string(parse_json(read_file("/etc/docker/daemon.json")).at("registry-mirrors").at(0).as_string());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): Podman's are next
  }
  try {
    return toml::parse(read_file("/etc/containers/registries.conf"))["unqualified-search-registries"][0]
        .value<std::string>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool names_host(std::string_view text) {
  const auto first = text.substr(0, text.find('/'));
  return first != text && (first == "localhost" || first.find_first_of(".:") != std::string_view::npos);
}

/// One of those that follow the scheme in WWW-Authenticate.
std::optional<std::string> parameter_of(const std::string& challenge, const std::string& name) {
  const auto start = to_lower(challenge).find(name + "=\"");
  if (start == std::string::npos) return std::nullopt;
  const auto value = challenge.substr(start + name.size() + 2);
  return value.substr(0, value.find('"'));
}

}  // namespace

Reference Reference::parse(std::string_view text, const std::optional<std::string>& registry) {
  std::string whole(text);
  if (!names_host(text)) {
    const auto usual = registry ? registry : hosts_own_registry();
    if (!usual) {
      fail(ErrorKind::invalid,
           "'{0}' names no registry, and this host's Docker and Podman have none set; write HOST/{0}, or give "
           "--registry",
           printable(text, 100));
    }
    // As Docker's tools have it for a name of one word.
    const bool is_official = text.find('/') == std::string_view::npos;
    whole = fmt::format("{}{}{}{}", *usual, usual->ends_with('/') ? "" : "/", is_official ? "library/" : "", text);
  }
  const bool has_scheme = whole.starts_with("http://") || whole.starts_with("https://");
  auto url = http::parse_url(has_scheme ? whole : "https://" + whole);
  if (!url || !url->user.empty() || !url->query.empty() || url->prefix.size() < 2 ||
      url->prefix.find('%') != std::string::npos || url->prefix.find("..") != std::string::npos) {
    fail(ErrorKind::invalid, "the image's reference must look like HOST/NAME:TAG");
  }
  const bool is_plain = has_scheme ? !url->tls : gateway::is_loopback(url->address.host);
  const auto path = url->prefix.substr(1);
  const auto name = path.substr(0, path.find_first_of(":@"));
  const auto version = path.find('@') != std::string::npos ? path.find('@') : name.size();
  return {(is_plain ? "http://" : "https://") + url->authority, name,
          version < path.size() ? path.substr(version + 1) : "latest"};
}

Task<std::string> Registry::manifest() {
  const auto reply = co_await get("manifests/" + reference_.version);
  auto text = co_await within(longest_silence, "the manifest", read_all(*reply, mebibytes(4)));
  if (reference_.version.starts_with("sha256:") && reference_.version != "sha256:" + sha256(text))
    fail(ErrorKind::invalid, "the registry gave a manifest with another digest than {}", reference_.version);
  co_return text;
}

Task<> Registry::fetch(Descriptor blob, fs::path file) {
  const auto reply = co_await get((blob.is_manifest ? "manifests/" : "blobs/") + blob.digest);
  co_await save(*reply, file, blob.size, "the image's part " + blob.digest);
}

Task<Registry::Reply> Registry::get(std::string path) {
  auto url = fmt::format("{}/v2/{}/{}", reference_.origin, reference_.name, path);
  auto reply = co_await send(url, authorization_);
  if (reply->head().status == 401) {
    co_await sign_in(reply->head().headers.find("WWW-Authenticate").value_or(""));
    reply = co_await send(url, authorization_);
  }
  for (int hops = 0; reply->head().status / 100 == 3 && hops < most_redirections; ++hops) {
    url = http::resolve_url(url, reply->head().headers.find("Location").value_or(""));
    reply = co_await send(url, url.starts_with(reference_.origin + "/") ? authorization_ : "");
  }
  const int status = reply->head().status;
  if (status == 200) co_return reply;
  const auto what = printable(fmt::format("{} of {}", path, reference_.name), 200);
  if (status == 404) fail(ErrorKind::not_found, "{} has no {}", reference_.origin, what);
  fail(ErrorKind::unavailable, "{} answered {} for {}{}", reference_.origin, status, what,
       status == 401 || status == 403 ? "; check the name, and for a private image --username and --secret" : "");
}

/// Only the host that the administrator named may be private, and not one that it sends us on to.
Task<Registry::Reply> Registry::send(std::string url, std::string authorization) {
  http::ClientRequest request;
  request.headers.add("Accept", manifest_types);
  if (!authorization.empty()) request.headers.add("Authorization", authorization);
  const gateway::Errand errand{.owner = owner_,
                               .url = url,
                               .reaches_private = url.starts_with(reference_.origin + "/"),
                               .secret = login_ && !authorization.empty() ? login_->secret->info.name : ""};
  co_return co_await within(longest_silence, "the registry's answer", outbound_.open(errand, request));
}

Task<> Registry::sign_in(std::string challenge) {
  const auto realm = parameter_of(challenge, "realm");
  if (!realm || !to_lower(challenge).starts_with("bearer")) {
    authorization_ = password_for(reference_.origin);
    co_return;
  }
  http::Query query{{"scope", fmt::format("repository:{}:pull", reference_.name)}};
  if (const auto service = parameter_of(challenge, "service")) query["service"] = *service;
  const auto url = *realm + (realm->find('?') == std::string::npos ? "?" : "&") + http::encode_form(query);
  const auto reply = co_await send(url, password_for(url));
  if (reply->head().status != 200) co_return;
  const auto given = decode<Token>(co_await within(longest_silence, "the token", read_all(*reply, mebibytes(1))));
  authorization_ = "Bearer " + given.token.value_or(given.access_token.value_or(""));
}

std::string Registry::password_for(const std::string& url) const {
  if (!login_) return "";
  const auto& [info, contents] = *login_->secret;
  gateway::require_safe_url(url, "the registry's address for signing in", info.allow_http);
  const auto place = gateway::destination_of(url);
  if (std::ranges::none_of(info.hosts,
                           [&](const auto& host) { return gateway::HostPattern::parse(host).matches(place); })) {
    fail(ErrorKind::forbidden,
         "the registry asks for its password at {0}; `roost secret set {1} --host {0}` allows that", to_string(place),
         info.name);
  }
  return "Basic " + to_base64(login_->username + ":" + contents.value);
}

Task<> save(ByteSource& source, fs::path file, Bytes limit, std::string what) {
  FileStream sink(Fd::open(file, O_WRONLY | O_CREAT | O_EXCL));
  ReadBuffer buffer;
  for (auto room = limit.count;;) {
    const auto bytes = co_await within(longest_silence, "waiting for more of " + what, buffer.read(source));
    if (bytes.empty()) co_return;
    room -= std::ssize(bytes);
    if (room < 0) fail(ErrorKind::too_large, "{} is larger than {}", what, to_string(limit));
    co_await sink.write(bytes);
  }
}

}  // namespace roost::project
