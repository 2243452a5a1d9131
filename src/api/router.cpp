#include "api/router.hpp"

#include <strings.h>

#include "base/digest.hpp"
#include "http/inflate.hpp"

namespace roost::api {
namespace {

std::optional<std::map<std::string, std::string>> match(const std::string& path,
                                                        const std::vector<std::string>& segments) {
  const auto pattern = split(path, '/');
  if (pattern.size() != segments.size()) return std::nullopt;
  std::map<std::string, std::string> variables;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at].starts_with('{')) {
      variables[pattern[at].substr(1, pattern[at].size() - 2)] = segments[at];
    } else if (pattern[at] != segments[at]) {
      return std::nullopt;
    }
  }
  return variables;
}

std::optional<std::string> password_of(const http::Head& head) {
  const auto header = head.headers.find("Authorization").value_or("");
  if (::strncasecmp(header.c_str(), "Basic ", 6) != 0) return std::nullopt;
  try {
    const auto pair = from_base64(trim(std::string_view(header).substr(6)));
    const auto colon = pair.find(':');
    return colon == std::string::npos ? std::nullopt : std::optional(pair.substr(colon + 1));
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// A browser would repeat a password for any page's request, but names that page, which git never does.
Task<http::Response> dispatch_for_git(identity::Accounts& accounts, const Route& route, Call& call) {
  const auto& head = call.request.head();
  const auto token = head.headers.find("Origin") ? std::nullopt : password_of(head);
  try {
    call.caller = co_await accounts.authenticate(token.value_or(bearer_token(head).value_or("")));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unauthorized) throw;
    auto response = http::problem_response(
        {error.kind(), "give any user name, and a token from `roost token create` as the password"});
    response.headers.add("WWW-Authenticate", R"(Basic realm="Roost")");
    co_return response;
  }
  co_return co_await route.handler(call);
}

Task<> cut_when_revoked(identity::Devices& devices, DeviceId device) {
  co_await devices.until_revoked(std::move(device));
  fail(ErrorKind::unauthorized, "the device was revoked");
}

Task<http::Response> dispatch_for_device(identity::Devices& devices, const Route& route, Call& call) {
  auto response = co_await route.handler(call);
  auto& headers = response.headers;
  // An agent may have written the body, so it must never run as a page of the app's origin, or be part of another's.
  headers.add("Content-Security-Policy", "default-src 'none'; sandbox");
  headers.add("Cross-Origin-Resource-Policy", "same-origin");
  if (response.take_over) {
    response.take_over = [&devices, device = call.caller.device.value(), take_over = response.take_over](
                             ByteStream& connection, std::string received) {
      return race(take_over(connection, std::move(received)), cut_when_revoked(devices, device));
    };
  } else if (response.stream) {
    response.stream = [&devices, device = call.caller.device.value(), stream = response.stream](ByteSink& client) {
      return race(stream(client), cut_when_revoked(devices, device));
    };
  } else if (const auto type = headers.find("Content-Type").value_or("");
             response.body.size() > 1024 && (type == "application/json" || type.starts_with("text/")) &&
             http::accepts_coding(call.request.head(), "gzip")) {
    response.body = co_await offload([&] { return http::gzip(response.body); });
    headers.add("Content-Encoding", "gzip");
  }
  co_return response;
}

}  // namespace

std::optional<std::string> bearer_token(const http::Head& head) {
  const auto header = head.headers.find("Authorization").value_or("");
  if (::strncasecmp(header.c_str(), "Bearer ", 7) != 0) return std::nullopt;
  return std::string(trim(std::string_view(header).substr(7)));
}

std::optional<std::string> Call::query(std::string_view name) const {
  const auto& query = request.target().query;
  const auto found = query.find(name);
  if (found == query.end()) return std::nullopt;
  if (!is_utf8(found->second)) fail(ErrorKind::invalid, "{} is not valid UTF-8", name);
  return found->second;
}

std::optional<std::int64_t> Call::count(std::string_view name) const {
  const auto text = query(name);
  if (!text) return std::nullopt;
  if (const auto number = parse_count(*text)) return number;
  fail(ErrorKind::invalid, "{} must be a whole number from 0 up, not '{}'", name, printable(*text, 40));
}

std::int64_t Call::limit() const {
  const auto wanted = count("limit").value_or(100);
  if (wanted < 1) fail(ErrorKind::invalid, "limit must be at least 1");
  return std::min<std::int64_t>(wanted, 1000);
}

std::optional<std::string> Call::idempotency_key() const {
  auto key = request.head().headers.find("Idempotency-Key");
  if (key && (key->empty() || *key != printable(*key, 255))) {
    fail(ErrorKind::invalid, "an Idempotency-Key is text of 1 to 255 bytes");
  }
  return key;
}

Task<Json> Call::json_body() const {
  const auto text = co_await request.read_body(mebibytes(1));
  co_return text.empty() ? JsonObject() : parse_json(text);
}

Route& Route::checks_its_own_secret() {
  needs_token = false;
  return *this;
}

Route& Route::takes_token_as_password() {
  takes_password = true;
  return *this;
}

Route& Route::query(std::string name, std::string description) {
  parameters.push_back({"query", std::move(name), std::move(description)});
  return *this;
}

Route& Route::header(std::string name, std::string description) {
  parameters.push_back({"header", std::move(name), std::move(description)});
  return *this;
}

Route& Route::takes(const char* media_type, const JsonObject& schema) {
  request_content[media_type] = JsonObject{{"schema", schema}};
  return *this;
}

Route& Route::gives(const char* media_type, const JsonObject& schema) {
  response_content[media_type] = JsonObject{{"schema", schema}};
  return *this;
}

Route& Router::add(std::string method, const std::string& path, std::string summary) {
  return routes_.emplace_back(Route{std::move(method), "/api/v1" + path, std::move(summary)});
}

Task<identity::Caller> Router::authenticate(const http::Head& head) const {
  if (const auto token = bearer_token(head)) return accounts_.authenticate(*token);
  if (const auto credential = site_.credential_in(head)) {
    site_.require_own_page(head);
    return devices_.authenticate(*credential);
  }
  fail(ErrorKind::unauthorized, "send a token as `Authorization: Bearer TOKEN`; `roost token create` makes one");
}

Task<http::Response> Router::dispatch(http::Request& request) const {
  const Route* chosen = nullptr;
  Call call{request};
  std::vector<std::string> allowed;
  for (const auto& route : routes_) {
    auto variables = match(route.path, request.target().segments);
    if (!variables) continue;
    allowed.push_back(route.method);
    if (route.method != request.head().method) continue;
    chosen = &route;
    call.path = std::move(*variables);
    break;
  }
  if (chosen != nullptr && chosen->takes_password) co_return co_await dispatch_for_git(accounts_, *chosen, call);
  if (chosen == nullptr || chosen->needs_token) call.caller = co_await authenticate(request.head());
  if (chosen != nullptr && call.caller.device) co_return co_await dispatch_for_device(devices_, *chosen, call);
  if (chosen != nullptr) co_return co_await chosen->handler(call);
  if (allowed.empty()) fail(ErrorKind::not_found, "there is no such route; /api/v1/openapi.json describes them all");

  auto response = http::problem_response({ErrorKind::invalid, "this route takes only " + join(allowed, ", ")}, 405);
  response.headers.add("Allow", join(allowed, ", "));
  co_return response;
}

}  // namespace roost::api
