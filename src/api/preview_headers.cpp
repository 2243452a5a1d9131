#include "api/preview_headers.hpp"

#include "base/digest.hpp"
#include "http/url.hpp"

namespace roost::api {
namespace {

/// Of every cookie and token of Roost's, also those of another installation on this host.
constexpr std::string_view own_prefix = "roost_";

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

/// The fields that are not about one connection or its framing, with their names also in lower case.
template <class Use>
void for_each_end_to_end(const http::Headers& headers, Use use) {
  const auto listed = headers.tokens("Connection");
  for (const auto& [name, value] : headers.fields()) {
    const auto lower = to_lower(name);
    if (lower.starts_with("proxy-") || std::ranges::count(listed, lower) > 0) continue;
    if (is_one_of(lower, {"connection", "keep-alive", "te", "trailer", "upgrade", "expect"})) continue;
    if (!is_one_of(lower, {"content-length", "transfer-encoding"})) use(lower, name, value);
  }
}

bool is_own_cookie(std::string_view pair) {
  const auto lower = to_lower(trim(pair));
  return lower.starts_with(own_prefix) || lower.starts_with(fmt::format("__host-{}", own_prefix));
}

std::string without_own_cookies(std::string_view header) {
  std::vector<std::string> kept;
  for (const auto& pair : split(header, ';')) {
    if (!is_own_cookie(pair)) kept.emplace_back(trim(pair));
  }
  return join(kept, "; ");
}

bool holds_own_token(const std::string& authorization) {
  if (!to_lower(authorization).starts_with("basic ")) return authorization.find(own_prefix) != std::string::npos;
  try {
    return from_base64(trim(authorization.substr(6))).find(fmt::format(":{}", own_prefix)) != std::string::npos;
  } catch (const Error&) {
    return true;
  }
}

/// These would contradict Host, or tell the guest who the user is.
bool is_from_a_proxy(std::string_view name) {
  for (const char* prefix : {"x-forwarded-", "tailscale-", "cf-", "x-auth-request-", "x-authentik-", "remote-",
                             "x-goog-iap-", "x-goog-authenticated-", "x-amzn-oidc-"}) {
    if (name.starts_with(prefix)) return true;
  }
  return is_one_of(name, {"forwarded", "x-real-ip"});
}

bool tells_of_the_request(std::string_view name) {
  return is_one_of(name, {"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"});
}

/// An http or https URL's authority, and all that follows it.
std::pair<std::string, std::string> split_url(std::string_view url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) return {};
  url.remove_prefix(url.find("//") + 2);
  const auto end = std::min(url.find_first_of("/?#"), url.size());
  return {to_lower(url.substr(0, end)), std::string(url.substr(end))};
}

std::string host_of(const http::Head& request) {
  return to_lower(request.headers.find("Host").value_or(""));
}

/// Nothing for one that could pass for Roost's. A browser sends a cookie with no name as its value alone.
std::optional<std::string> confined_cookie(std::string_view header) {
  const auto pair = trim(header.substr(0, header.find(';')));
  if (pair.starts_with('=') || pair.find('=') == std::string_view::npos || is_own_cookie(pair)) return std::nullopt;
  auto parts = split(header, ';');
  parts.erase(std::remove_if(parts.begin() + 1, parts.end(),
                             [](const std::string& part) { return to_lower(trim(part)).starts_with("domain"); }),
              parts.end());
  return join(parts, ";");
}

std::string location_for_browser(const std::string& location, int port) {
  const auto [authority, rest] = split_url(location);
  for (const char* host : {"localhost", "127.0.0.1", "0.0.0.0", "[::1]"}) {
    if (authority == fmt::format("{}:{}", host, port)) return rest.starts_with('/') ? rest : "/" + rest;
  }
  return location;
}

/// No cache on the way may give a private page to someone else.
std::string private_caching(const http::Headers& headers) {
  auto rules = headers.tokens("Cache-Control");
  if (rules.empty()) rules.emplace_back("no-cache");
  std::erase_if(rules, [](const auto& one) { return one == "public" || one == "private" || one.starts_with("s-max"); });
  rules.emplace_back("private");
  return join(rules, ", ");
}

std::string framed(const http::Head& request, http::Headers headers) {
  headers.add("Connection", asks_for_websocket(request) ? "Upgrade" : "close");
  if (asks_for_websocket(request)) headers.add("Upgrade", "websocket");
  if (request.is_chunked) headers.add("Transfer-Encoding", "chunked");
  if (request.content_length) headers.add("Content-Length", std::to_string(request.content_length->count));
  return fmt::format("{} {} HTTP/1.1\r\n{}\r\n", request.method, request.target, headers.serialize());
}

/// These would have an effect on the app too, or on the proxy in front of it.
bool reaches_beyond_origin(std::string_view name) {
  return is_one_of(name, {"clear-site-data", "strict-transport-security", "alt-svc", "nel"}) ||
         name.starts_with("x-accel-");
}

}  // namespace

std::vector<std::string> cookies_named(const http::Head& request, std::string_view name) {
  std::vector<std::string> values;
  const auto start = fmt::format("{}=", name);
  for (const auto& [field, header] : request.headers.fields()) {
    if (to_lower(field) != "cookie") continue;
    for (const auto& pair : split(header, ';')) {
      if (trim(pair).starts_with(start)) values.emplace_back(trim(pair).substr(start.size()));
    }
  }
  return values;
}

bool is_from_own_page(const http::Head& request, std::string_view origin) {
  const auto& headers = request.headers;
  if (const auto site = headers.find("Sec-Fetch-Site")) {
    return site == "same-origin" || site == "none" ||
           (request.method == "GET" && headers.find("Sec-Fetch-Dest") == "document");
  }
  // Browsers leave that header out for WebSockets, and over plain HTTP.
  const auto page = headers.find("Origin");
  return !page || page == origin || (!host_of(request).empty() && split_url(*page).first == host_of(request));
}

bool asks_for_websocket(const http::Head& request) {
  return request.method == "GET" && std::ranges::count(request.headers.tokens("Upgrade"), "websocket") > 0;
}

std::string head_for_guest(const http::Head& request, int port) {
  const auto local = fmt::format("localhost:{}", port);
  http::Headers headers;
  headers.add("Host", local);
  for_each_end_to_end(request.headers, [&](const std::string& lower, const std::string& name,
                                           const std::string& value) {
    if (lower == "cookie") {
      if (const auto kept = without_own_cookies(value); !kept.empty()) headers.add(name, kept);
    } else if (lower == "origin") {
      headers.add(name, "http://" + local);
    } else if (lower == "referer") {
      const auto [authority, rest] = split_url(value);
      if (authority == host_of(request) && !rest.starts_with("/.roost/")) headers.add(name, "http://" + local + rest);
    } else if (lower != "host" && !is_from_a_proxy(lower) && (lower != "authorization" || !holds_own_token(value))) {
      headers.add(name, value);
    }
  });
  return framed(request, std::move(headers));
}

http::Headers headers_for_browser(const http::Head& response, int port) {
  http::Headers headers;
  for_each_end_to_end(response.headers,
                      [&](const std::string& lower, const std::string& name, const std::string& value) {
                        if (lower == "set-cookie") {
                          if (const auto cookie = confined_cookie(value)) headers.add(name, *cookie);
                        } else if (lower == "location") {
                          headers.add(name, location_for_browser(value, port));
                        } else if (!reaches_beyond_origin(lower) && !lower.starts_with("access-control-")) {
                          headers.add(name, value);
                        }
                      });
  headers.set("Cache-Control", private_caching(response.headers));
  // A later preview may get this origin, and must not be given what this one left in the browser's cache.
  headers.add("Vary", "Cookie");
  headers.set("Cross-Origin-Resource-Policy", "same-origin");
  headers.add("Content-Security-Policy", "frame-ancestors 'self'");
  headers.add("X-Accel-Buffering", "no");
  return headers;
}

std::string head_for_service(const http::Head& request, std::string_view host) {
  http::Headers headers;
  headers.add("Host", host);
  for_each_end_to_end(request.headers,
                      [&](const std::string& lower, const std::string& name, const std::string& value) {
                        if (lower == "cookie") {
                          if (const auto kept = without_own_cookies(value); !kept.empty()) headers.add(name, kept);
                        } else if (lower != "host" && (!is_from_a_proxy(lower) || tells_of_the_request(lower)) &&
                                   (lower != "authorization" || !holds_own_token(value))) {
                          headers.add(name, value);
                        }
                      });
  return framed(request, std::move(headers));
}

http::Headers headers_from_service(const http::Head& response) {
  http::Headers headers;
  for_each_end_to_end(response.headers,
                      [&](const std::string& lower, const std::string& name, const std::string& value) {
                        if (lower == "set-cookie") {
                          if (const auto cookie = confined_cookie(value)) headers.add(name, *cookie);
                        } else if (!reaches_beyond_origin(lower)) {
                          headers.add(name, value);
                        }
                      });
  headers.add("X-Accel-Buffering", "no");
  return headers;
}

}  // namespace roost::api
