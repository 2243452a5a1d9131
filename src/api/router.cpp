#include "api/router.hpp"

#include <strings.h>

#include "base/digest.hpp"
#include "http/inflate.hpp"

namespace roost::api {
namespace {

using identity::Area;

std::optional<std::map<std::string, std::string>> match(const std::string& path,
                                                        const std::vector<std::string>& segments) {
  if (std::ranges::count(path, '/') != std::ssize(segments)) return std::nullopt;
  const auto pattern = split(path, '/');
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

/// So a new route cannot be left out of the scopes.
Area area_of(const std::string& path) {
  static const std::vector<std::pair<Area, std::string>> areas{
      {Area::sessions, "agents approvals overview schedules sessions webhooks"},
      {Area::machines, "images machines previews volumes"},
      {Area::memory, "memory memory.git"},
      {Area::settings, "authorizations egress github models profile projects secrets tool-servers tools"},
      {Area::usage, "audit budget costs prices rates usage"},
      {Area::metrics, "metrics"},
      {Area::admin, "backups builds default-budget end-users shared-models users workers"},
      {Area::account, "callbacks devices export login-codes logins notification-targets pairings sign-ins tokens"},
      {Area::any, "mcp me openapi.json server"}};
  for (const auto& [area, resources] : areas) {
    if (std::ranges::count(split(resources, ' '), split(path, '/').at(0)) > 0) return area;
  }
  fail(ErrorKind::internal, "the route {} is in no area", path);
}

void authorize(const Route& route, identity::Caller& caller) {
  // Or a backend that forgot the header would mix its users' things.
  if (caller.is_service && !route.admits_services)
    fail(ErrorKind::forbidden, "a service's token acts for an end user here; name one in the header Roost-User");
  caller.require(route.area, route.access);
  if (caller.is_service || (!route.needs_administrator && !caller.may(Area::admin, route.access)))
    caller.role = identity::Role::member;
}

http::Response ask_for_password(const Error& error) {
  auto response = http::problem_response(
      {error.kind(), "give any user name, and a token from `roost token create` as the password"});
  response.headers.add("WWW-Authenticate", R"(Basic realm="Roost")");
  return response;
}

Task<> adapt_to_browser(const http::Head& request, http::Response& response) {
  auto& headers = response.headers;
  // An agent may have written the body, so it must never run as a page of the app's origin, or be part of another's.
  headers.add("Content-Security-Policy", "default-src 'none'; sandbox");
  headers.add("Cross-Origin-Resource-Policy", "same-origin");
  const auto type = headers.find("Content-Type").value_or("");
  if (response.body.size() > 1024 && (type == "application/json" || type.starts_with("text/")) &&
      http::accepts_coding(request, "gzip")) {
    response.body = co_await offload([&] { return http::gzip(response.body); });
    headers.add("Content-Encoding", "gzip");
  }
}

/// What lasts ends with the credential that opened it, and counts as open until then.
void bind_to_caller(http::Response& response, identity::Revocations& revocations, const identity::Caller& caller,
                    const std::shared_ptr<void>& place) {
  if (response.take_over) {
    response.take_over = [&revocations, caller, place, take_over = response.take_over](ByteStream& connection,
                                                                                       std::string received) {
      return race(take_over(connection, std::move(received)), revocations.cut(caller));
    };
  } else {
    response.stream = [&revocations, caller, place, stream = response.stream](ByteSink& client) {
      return race(stream(client), revocations.cut(caller));
    };
  }
}

}  // namespace

std::optional<std::string> bearer_token(const http::Head& head) {
  const auto header = head.headers.find("Authorization").value_or("");
  if (::strncasecmp(header.c_str(), "Bearer ", 7) != 0) return std::nullopt;
  return std::string(trim(std::string_view(header).substr(7)));
}

std::optional<std::string> end_user_in(const http::Head& head) {
  if (head.headers.count("Roost-User") > 1) fail(ErrorKind::invalid, "a request can have one header Roost-User");
  return head.headers.find("Roost-User");
}

void refuse_end_users(const Call& call) {
  if (end_user_in(call.request.head()))
    fail(ErrorKind::forbidden, "an end user has no credential of their own; their service's token acts for them");
}

void refuse_devices(const Call& call, std::string_view act) {
  if (!call.caller.device && !call.caller.tied_to) return;
  fail(ErrorKind::forbidden, "a device cannot {}, nor can a token that goes with one; use a token from an invitation",
       act);
}

Route& Router::add(std::string method, const std::string& path, std::string summary) {
  auto& route = routes_.emplace_back(Route{std::move(method), "/api/v1" + path, std::move(summary)});
  route.area = area_of(path);
  route.access = route.method == "GET" ? identity::Access::read : identity::Access::write;
  return route;
}

Task<identity::Caller> Router::authenticate(const http::Head& head) const {
  if (const auto token = bearer_token(head)) return parts_.accounts.authenticate(*token, end_user_in(head));
  if (const auto credential = parts_.site.credential_in(head); credential && !end_user_in(head)) {
    parts_.site.require_own_page(head);
    return parts_.devices.authenticate(*credential);
  }
  fail(ErrorKind::unauthorized, "send a token as `Authorization: Bearer TOKEN`; `roost token create` makes one");
}

/// A browser would repeat a password for any page's request, but names that page, which git never does.
Task<identity::Caller> Router::authenticate_git(const http::Head& head) const {
  const auto token = head.headers.find("Origin") ? std::nullopt : password_of(head);
  return parts_.accounts.authenticate(token.value_or(bearer_token(head).value_or("")), end_user_in(head));
}

Task<http::Response> Router::act_as_administrator(const Route& route, Call& call) const {
  const auto& target = call.request.head().target;
  const auto record = [&](const char* decision, std::optional<std::string> why = {}) {
    return parts_.audit.record_act(call.caller.user, {.type = "admin",
                                                      .decision = decision,
                                                      .method = route.method,
                                                      .path = printable(target.substr(0, target.find('?')), 200),
                                                      .detail = std::move(why)});
  };
  const bool acts = route.access == identity::Access::write;
  if (acts && call.caller.role != identity::Role::administrator) co_await record("refused");
  call.caller.require_administrator();
  if (!acts || route.is_recorded_by_handler) co_return co_await route.handler(call);

  // First, so that no crash can hide the act.
  co_await record("allowed");
  std::optional<Error> failure;
  try {
    co_return co_await route.handler(call);
  } catch (const Error& error) {
    failure = error;
  }
  co_await record("failed", to_string(failure->kind()));
  throw Error(*failure);
}

Task<http::Response> Router::serve(const Route& route, Call& call) const {
  const auto& head = call.request.head();
  try {
    call.caller = co_await (route.takes_password ? authenticate_git(head) : authenticate(head));
  } catch (const Error& error) {
    if (!route.takes_password || error.kind() != ErrorKind::unauthorized) throw;
    co_return ask_for_password(error);
  }
  const auto caller = call.caller;
  const bool is_limited = caller.role != identity::Role::administrator && !caller.is_service;
  if (is_limited) parts_.throttle.admit(caller.user);
  authorize(route, call.caller);
  if (route.stores) co_await parts_.require_disk(caller.user);

  auto response = co_await (route.needs_administrator ? act_as_administrator(route, call) : route.handler(call));
  if (caller.device) co_await adapt_to_browser(head, response);
  if (response.stream || response.take_over)
    bind_to_caller(response, parts_.accounts.revocations(), caller,
                   parts_.throttle.open_stream(caller.user, is_limited));
  co_return response;
}

Task<http::Response> Router::dispatch(http::Request& request) const {
  std::vector<std::string> allowed;
  for (const auto& route : routes_) {
    auto variables = match(route.path, request.target().segments);
    if (!variables) continue;
    allowed.push_back(route.method);
    if (route.method != request.head().method) continue;
    Call call{request, {}, std::move(*variables)};
    co_return co_await (route.needs_token ? serve(route, call) : route.handler(call));
  }
  co_await authenticate(request.head());
  if (allowed.empty()) fail(ErrorKind::not_found, "there is no such route; /api/v1/openapi.json describes them all");

  auto response = http::problem_response({ErrorKind::invalid, "this route takes only " + join(allowed, ", ")}, 405);
  response.headers.add("Allow", join(allowed, ", "));
  co_return response;
}

}  // namespace roost::api
