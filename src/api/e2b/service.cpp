#include "api/e2b/service.hpp"

#include "api/e2b/control.hpp"
#include "api/e2b/rpc.hpp"
#include "api/e2b/transfers.hpp"
#include "api/port_relay.hpp"
#include "api/preview_headers.hpp"
#include "api/router.hpp"
#include "base/digest.hpp"
#include "base/log.hpp"

namespace roost::api::e2b {
namespace {

/// Where E2B's own guest program listens.
constexpr int guest_api_port = 49983;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_rpc(std::string_view first) {
  return is_one_of(first, {"process.Process", "filesystem.Filesystem"});
}

bool is_guest_api(std::string_view first) {
  return is_rpc(first) || is_one_of(first, {"files", "health"});
}

bool is_control_api(std::string_view first) {
  return is_one_of(first,
                   {"sandboxes", "snapshots", "templates", "volumes", "volumecontent", "secrets", "teams", "v2", "v3"});
}

/// By their hashes, so that the time it takes tells nothing of either.
bool has_token(const http::Request& request, std::string_view header, std::string_view token) {
  return sha256(request.head().headers.find(header).value_or("")) == sha256(token);
}

/// The SDKs name the user as if for a login, with no password.
std::optional<std::string> user_in(const http::Head& head) {
  const auto header = head.headers.find("Authorization").value_or("");
  if (!header.starts_with("Basic ")) return std::nullopt;
  const auto pair = from_base64(header.substr(6));
  return pair.substr(0, pair.find(':'));
}

/// The SDKs also run in browsers. No cookie counts here, so any page may call with a token that it holds.
void allow_any_page(const http::Head& request, http::Response& response) {
  if (!request.headers.find("Origin")) return;
  response.headers.add("Access-Control-Allow-Origin", "*");
  response.headers.add("Access-Control-Expose-Headers", "*");
  if (request.method != "OPTIONS") return;
  response.headers.add("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE");
  response.headers.add("Access-Control-Allow-Headers",
                       request.headers.find("Access-Control-Request-Headers").value_or("*"));
  response.headers.add("Access-Control-Max-Age", "7200");
}

}  // namespace

http::Response error_response(const Error& error, int status) {
  if (error.kind() == ErrorKind::internal) log::warn("a request failed: {}", error.what());
  auto response = http::json_response(JsonObject{{"code", status}, {"message", to_utf8(error.what())}}, status);
  if (status == 429) response.headers.add("Retry-After", "1");
  return response;
}

Service::Service(Sandboxes& sandboxes, identity::Accounts& accounts, Throttle& throttle,
                 const image::ImageStore& images, const Site& site, const PreviewSettings& settings)
    : sandboxes_(sandboxes),
      accounts_(accounts),
      throttle_(throttle),
      images_(images),
      domain_(settings.preview_domain ? parse_preview_domain(*settings.preview_domain) : "localhost") {
  const auto port = http::parse_base_url(site.app_url()).address.port;
  authority_ = port == 443 ? domain_ : fmt::format("{}:{}", domain_, port);
}

void Service::provision(wire::Provision& provision) {
  provision.files["/etc/profile.d/00-roost-path.sh"] = "PATH=${ROOST_PATH:-$PATH}\nunset ROOST_PATH\n";
}

Task<std::optional<http::Response>> Service::intercept(http::Request& request) {
  const auto& head = request.head();
  auto id = head.headers.find("E2b-Sandbox-Id").value_or("");

  // A sandbox's port is at PORT-ID.DOMAIN.
  const auto authority = to_lower(head.headers.find("Host").value_or(""));
  const auto host = authority.substr(0, authority.find(':'));
  const auto label = split(host.substr(0, host.find('.')), '-');
  const auto port = label.size() == 2 && label[1].starts_with('m') ? parse_count(label[0]).value_or(0) : 0;
  const bool is_by_name = port > 0 && port < 65536 && host.substr(host.find('.') + 1) == domain_;
  if (is_by_name && port != guest_api_port) co_return co_await serve_port(request, label[1], static_cast<int>(port));
  if (is_by_name) id = label[1];

  // Here, a program's answer would have the app's origin.
  const auto named_port = head.headers.find("E2b-Sandbox-Port");
  if (named_port && parse_count(*named_port) != guest_api_port)
    co_return error_response(unsupported("a port in the header E2b-Sandbox-Port", "use the name that getHost gives"),
                             501);

  const auto& path = request.target().segments;
  const bool is_guests = !path.empty() && is_guest_api(path[0]);
  if (!is_guests && is_by_name) co_return error_response(unsupported("this route of a sandbox's"), 501);
  if (!is_guests && (path.empty() || !is_control_api(path[0]))) co_return std::nullopt;
  http::Response response{204};
  try {
    if (head.method != "OPTIONS") response = co_await serve_api(request, id);
  } catch (const Error& error) {
    response = error_response(error, error.kind() != ErrorKind::gone ? error.http_status() : is_guests ? 502 : 404);
  }
  allow_any_page(head, response);
  co_return response;
}

Task<http::Response> Service::serve_api(http::Request& request, std::string id) {
  const auto& first = request.target().segments[0];
  if (is_rpc(first)) co_return co_await serve_rpc(request, [&] { return enter(request, id); });
  if (first == "files") co_return co_await serve_files(co_await enter(request, id), request);
  if (first == "health") {
    if (!id.empty()) co_await enter(request, id);
    co_return http::Response{204};
  }
  if (first == "volumecontent") co_return error_response(unsupported("E2B's volumes"), 501);
  auto key = co_await accounts_.authenticate_key(request.head().headers.find("X-API-Key").value_or(""),
                                                 end_user_in(request.head()));
  if (key.role != identity::Role::administrator) throttle_.admit(key.user);
  co_return co_await serve_control({sandboxes_, images_, authority_, request, std::move(key)});
}

Task<Visit> Service::enter(const http::Request& request, std::string id) {
  auto sandbox = sandboxes_.find(id);
  const auto& first = request.target().segments[0];
  const bool is_signed = first == "files" && request.target().query.contains("signature");
  if (is_signed) {
    // A signed URL need not name its sandbox.
    auto candidates = id.empty() ? sandboxes_.all() : std::vector<Held>(sandbox ? 1 : 0, sandbox);
    const auto signer = std::ranges::find_if(candidates, [&](const Held& one) { return is_signed_for(*one, request); });
    if (signer == candidates.end()) fail(ErrorKind::unauthorized, "invalid signature, or its sandbox is gone");
    sandbox = *signer;
  } else if (id.empty()) {
    fail(ErrorKind::invalid, "name the sandbox in the header E2b-Sandbox-Id, as E2B's current SDKs do");
  } else if (sandbox && !has_token(request, "X-Access-Token", sandbox->access_token)) {
    fail(ErrorKind::unauthorized, "send the sandbox's envdAccessToken as X-Access-Token");
  }
  // A signature covers the user that the URL names, and no other.
  const auto user = is_signed ? std::nullopt : user_in(request.head());
  auto visit = co_await sandboxes_.visit(std::move(sandbox));
  visit.user = user.value_or(visit.user);
  co_return visit;
}

Task<http::Response> Service::serve_port(http::Request& request, std::string id, int port) {
  constexpr std::string_view token_header = "E2b-Traffic-Access-Token";
  try {
    const auto sandbox = sandboxes_.find(id);
    if (sandbox && !sandbox->terms.allows_public_traffic && !has_token(request, token_header, sandbox->traffic_token))
      fail(ErrorKind::forbidden, "the sandbox is not public; send its trafficAccessToken as {}", token_header);
    const auto visit = std::make_shared<Visit>(co_await sandboxes_.visit(sandbox));
    auto head = request.head();
    head.headers.remove(token_header);
    auto host = head.headers.find("Host").value_or("");
    if (const auto& mask = visit->sandbox->terms.host_mask) {
      head.headers.set("X-Forwarded-Host", host);
      host = replace_all(*mask, "${PORT}", std::to_string(port));
    }
    auto response = co_await relay_to_port({.access = visit->access,
                                            .port = port,
                                            .head = head_for_service(head, host),
                                            .headers_for_client = headers_from_service,
                                            .until_cut = [visit] { return visit->until_cut(); }},
                                           request);
    visit->call.reset();
    co_return response;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unavailable)
      co_return error_response(
          {error.kind(), fmt::format("The sandbox is running but port is not open: {}", error.what())}, 502);
    co_return error_response(error, error.kind() == ErrorKind::gone ? 502 : error.http_status());
  }
}

}  // namespace roost::api::e2b
