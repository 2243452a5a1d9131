#include "api/site.hpp"

#include "http/ip.hpp"

namespace roost::api {
namespace {

bool is_loopback(const std::string& host) {
  const auto address = http::IpAddress::parse(host);
  return address ? address->is_in("127.0.0.0/8") || address->is_in("::1/128")
                 : host == "localhost" || host.ends_with(".localhost");
}

/// For a server that listens on every address, the first that another host could use.
std::string host_for_others(const http::Address& address) {
  if (address.host != "0.0.0.0" && address.host != "::") return address.host;
  for (const auto& own : http::own_addresses()) {
    if (own.is_v4() && !is_loopback(own.str()) && !own.is_in("169.254.0.0/16")) return own.str();
  }
  return "127.0.0.1";
}

std::optional<std::string> warning_for(const http::BaseUrl& url, const http::Listener& listener, bool is_proxied) {
  const auto remedy = fmt::format(
      "With Tailscale, run `tailscale serve --bg {}`; or put Caddy in front. Then start Roost with --public-url and "
      "that https:// address. docs/phone.md has the steps.",
      listener.address.port);
  if (is_loopback(url.address.host))
    return "A phone cannot reach this address, which is this computer's alone. " + remedy;
  if (listener.is_loopback && !is_proxied) {
    return fmt::format("A phone cannot reach this address, since Roost listens on loopback. Use --listen 0.0.0.0:{}.",
                       listener.address.port);
  }
  if (url.tls) return std::nullopt;
  return "This is plain HTTP. Others on the network can read it, and a phone gives it no notifications and no offline "
         "start. " +
         remedy;
}

}  // namespace

Site::Site(const http::Listener& listener, const std::optional<std::string>& public_url, const http::TlsServer* tls,
           std::string_view cookie_tag)
    : tls_(tls), cookie_name_(fmt::format("roost_{}", cookie_tag)) {
  const auto name = tls != nullptr ? tls->name() : std::nullopt;
  const http::Address direct{name.value_or(host_for_others(listener.address)), listener.address.port};
  const auto url =
      http::parse_base_url(public_url.value_or((tls != nullptr ? "https://" : "http://") + to_string(direct)));
  if (public_url) public_ = url;
  app_url_ = fmt::format("{}://{}{}/app/", url.tls ? "https" : "http", url.authority, url.prefix);
  warning_ = warning_for(url, listener, public_url.has_value());
}

/// An IP address cannot be rebound, and neither can `localhost`.
bool Site::is_own_name(const std::string& host) const {
  return http::IpAddress::parse(host) || is_loopback(host) || (public_ && to_lower(public_->address.host) == host) ||
         (tls_ != nullptr && tls_->is_valid_for(host));
}

void Site::require_own_page(const http::Head& head) const {
  const auto host = to_lower(head.headers.find("Host").value_or(""));
  const auto asked = http::parse_url("http://" + host);
  if (!asked || !is_own_name(asked->address.host)) {
    fail(ErrorKind::forbidden,
         "Roost does not know itself as {0}; if that is its address, start it with --public-url https://{0}",
         printable(host, 100));
  }
  const auto site = head.headers.find("Sec-Fetch-Site").value_or("none");
  const auto origin = head.headers.find("Origin");
  bool is_own = (site == "same-origin" || site == "none") && (origin || head.method == "GET");
  if (is_own && origin) {
    const auto page = http::parse_url(*origin);
    // A proxy may have put its own upstream's name in Host.
    const bool is_public = page && public_ && page->tls == public_->tls &&
                           page->address.port == public_->address.port &&
                           page->address.host == to_lower(public_->address.host);
    const bool is_downgraded = page && public_ && public_->tls && !page->tls && page->authority == public_->authority;
    is_own = is_public || (page && page->authority == host && !is_downgraded);
  }
  if (!is_own) {
    fail(ErrorKind::forbidden,
         "only Roost's own app may use a device's cookie; behind a proxy, --public-url must be the app's address");
  }
}

std::optional<std::string> Site::credential_in(const http::Head& head) const {
  const auto cookies = split(head.headers.find("Cookie").value_or(""), ';');
  for (const auto& start : {"__Host-" + cookie_name_ + "=", cookie_name_ + "="}) {
    std::optional<std::string> found;
    for (const auto& one : cookies) {
      if (!trim(one).starts_with(start)) continue;
      // Cookies ignore ports, so a preview's script can add one that comes first, to sign the user in as someone else.
      if (found) fail(ErrorKind::forbidden, "another page has imitated Roost's cookie; clear this site's cookies");
      found = trim(one).substr(start.size());
    }
    if (found) return found;
  }
  return std::nullopt;
}

std::string Site::cookie(const http::Head& head, std::string_view credential) const {
  const bool is_secure = head.headers.find("Origin").value_or("").starts_with("https:");
  // Browsers keep none for more than 400 days, so the app renews it.
  return fmt::format("{}{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Strict{}", is_secure ? "__Host-" : "",
                     cookie_name_, credential, 400 * 24h / 1s, is_secure ? "; Secure" : "");
}

}  // namespace roost::api
