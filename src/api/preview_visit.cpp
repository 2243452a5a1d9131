#include "api/preview_visit.hpp"

#include "api/port_relay.hpp"
#include "api/preview_headers.hpp"
#include "base/digest.hpp"

namespace roost::api {
namespace {

constexpr std::string_view link_path = "/.roost/open";

/// By their hashes, so that the time it takes tells nothing of either.
bool is_same(std::string_view given, std::string_view expected) {
  return sha256(given) == sha256(expected);
}

std::string cookie_name(const Preview& preview) {
  return "roost_" + preview.id.str();
}

Error ending_of(const Preview& preview) {
  return {ErrorKind::gone, fmt::format("this preview {}; make another in the app, or with `roost preview`",
                                       preview.is_revoked ? "was revoked" : "has expired")};
}

Task<> cut_at_end(Preview& preview) {
  // In steps, since timers stand still while the host is suspended.
  while (!preview.has_ended())
    co_await race(preview.revoked.wait(), sleep_for(std::min<Duration>(preview.expires_at - now(), 1min)));
  throw ending_of(preview);
}

/// The secret leaves the address before a page of the machine's can read it there.
http::Response open_link(const Preview& preview, const http::Query& query) {
  if (!query.contains("key") || !is_same(query.at("key"), preview.link_key))
    fail(ErrorKind::forbidden, "this is not the preview's link; copy all of it, from `roost preview ls`");
  http::Response response{303};
  response.headers.add("Location", "/");
  response.headers.add("Referrer-Policy", "no-referrer");
  response.headers.add(
      "Set-Cookie",
      fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}", cookie_name(preview), preview.cookie_value,
                  (preview.expires_at - now()) / 1s + 1, preview.origin.starts_with("https:") ? "; Secure" : ""));
  return response;
}

void require_admission(const Preview& preview, const http::Head& head) {
  if (std::ranges::none_of(cookies_named(head, cookie_name(preview)),
                           [&](const std::string& value) { return is_same(value, preview.cookie_value); })) {
    fail(ErrorKind::forbidden, "this preview is private; open it by its link, from the app or `roost preview ls`");
  }
  if (!is_from_own_page(head, preview.origin)) fail(ErrorKind::forbidden, "only a preview's own pages may use it");
  // It would outlive the preview, and see the link of the next one on this port.
  if (preview.host_port && head.headers.find("Service-Worker"))
    fail(ErrorKind::forbidden, "a preview can have a service worker only if the server has a preview_domain");
}

bool asks_for(const http::Head& request, std::string_view type) {
  const auto wishes = request.headers.tokens("Accept");
  return request.method == "GET" && !wishes.empty() && wishes.front().starts_with(type);
}

Task<http::Response> pass_on(std::shared_ptr<Preview> preview, std::shared_ptr<machine::Machine> machine,
                             http::Request& request) {
  const auto& asked = request.head();
  const bool is_lasting = asks_for_websocket(asked) || asks_for(asked, "text/event-stream");
  if (asks_for(asked, "text/html")) preview->has_connected = false;
  // Pages reconnect by themselves, so one that was left open would undo every pause.
  const bool may_wake = !is_lasting || !std::exchange(preview->has_connected, true);
  if (may_wake) preview->last_request = Clock::now();

  auto access = may_wake ? co_await machine->use() : machine->link().value_or(machine::Access{});
  if (!access.guest) fail(ErrorKind::unavailable, "the machine is asleep; load the page again to wake it");
  const auto note_traffic = [preview, machine] {
    // A heartbeat looks like any other traffic, so that puts off a pause only for a while.
    if (Clock::now() - preview->last_request < preview->awake) machine->hold().reset();
  };
  co_return co_await relay_to_port(
      {.access = std::move(access),
       .port = preview->port,
       .head = head_for_guest(asked, preview->port),
       .headers_for_client = [port = preview->port](const http::Head& head) { return headers_for_browser(head, port); },
       .until_cut = [preview] { return cut_at_end(*preview); },
       .note_traffic = note_traffic,
       .holds_to_the_end = !is_lasting},
      request);
}

}  // namespace

std::string Preview::link() const {
  return fmt::format("{}{}?key={}", origin, link_path, link_key);
}

Task<http::Response> visit(std::shared_ptr<Preview> preview, std::shared_ptr<machine::Machine> machine,
                           http::Request& request) {
  try {
    const auto& target = request.head().target;
    if (preview->has_ended()) throw ending_of(*preview);
    if (!machine) fail(ErrorKind::gone, "this preview's machine was removed");
    if (target.substr(0, target.find('?')) == link_path) co_return open_link(*preview, request.target().query);
    require_admission(*preview, request.head());
    co_return co_await pass_on(preview, machine, request);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    co_return preview_error_page(error.http_status(), error.what());
  }
}

http::Response preview_error_page(int status, std::string_view text) {
  auto escaped = replace_all(replace_all(printable(text), "&", "&amp;"), "<", "&lt;");
  if (!escaped.empty()) escaped[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(escaped[0])));
  http::Response response{.status = status};
  response.body = fmt::format(R"(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Roost preview</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 32rem; margin: 20vh auto; padding: 0 1.5rem">
<h1>Roost preview</h1>
<p>{}.</p>
)",
                              escaped);
  response.headers.add("Content-Type", "text/html; charset=utf-8");
  response.headers.add("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'");
  return response;
}

}  // namespace roost::api
