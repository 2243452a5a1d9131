#include "gateway/rule.hpp"

#include <fnmatch.h>

#include "http/ip.hpp"

namespace roost::gateway {

HostPattern HostPattern::parse(std::string_view text) {
  const auto refuse = [&] {
    // What has an @ in it may be a URL with a password.
    fail(ErrorKind::invalid,
         "'{}' is not a host; write one like example.com, example.com:8443 or *.example.com, with no scheme or path",
         printable(text.substr(text.rfind('@') + 1), 80));
  };
  HostPattern pattern;
  auto host = text;
  const auto colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']') && !http::IpAddress::parse(std::string(host))) {
    const auto port = parse_count(host.substr(colon + 1));
    if (!port || *port < 1 || *port > 65535) refuse();
    pattern.port = static_cast<std::uint16_t>(*port);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const bool is_wildcard = host.starts_with("*.");
  const auto name = host == "*" ? "*" : http::normalize_host(host.substr(is_wildcard ? 2 : 0));
  if (!name || (is_wildcard && http::IpAddress::parse(*name))) refuse();
  pattern.host = (is_wildcard ? "*." : "") + *name;
  return pattern;
}

bool HostPattern::matches(const Destination& destination) const {
  if (port && *port != destination.port) return false;
  return is_exact() ? host == destination.host : destination.host.ends_with(std::string_view(host).substr(1));
}

std::string HostPattern::str() const {
  return port ? to_string(Destination{host, *port}) : host;
}

bool RequestLine::is_ambiguous() const {
  // What is still encoded after one decoding may be decoded again.
  const auto is_odd = [](const std::string& segment) { return segment == "." || segment == ".."; };
  return path.find("//") != std::string::npos ||
         path.find_first_of(std::string_view("\\;#\0", 4)) != std::string::npos || http::unescape(path) != path ||
         std::ranges::any_of(split(path, '/'), is_odd);
}

bool is_token(std::string_view text) {
  return !text.empty() && text.size() <= 100 &&
         to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") == std::string::npos;
}

RuleSpec RuleSpec::normalized() const {
  auto spec = *this;
  spec.host = HostPattern::parse(host).str();
  for (auto& method : spec.methods) {
    if (!is_token(method) || method == "*")
      fail(ErrorKind::invalid, "'{}' is not an HTTP method", printable(method, 40));
    for (auto& letter : method) letter = static_cast<char>(std::toupper(letter));
  }
  std::ranges::sort(spec.methods);
  if (path) {
    if (!path->starts_with('/') || path->find('?') != std::string::npos || *path != printable(*path, 500)) {
      fail(ErrorKind::invalid, "a rule's path starts with / and has no query, like /repos/me or /v1/*/status");
    }
    spec.path = to_utf8(http::unescape(*path));
    if (spec.path->size() > 1 && spec.path->ends_with('/')) spec.path->pop_back();
  }
  if (to) {
    if (action != Action::allow) fail(ErrorKind::invalid, "only a rule that allows can say where a host is served");
    spec.to = to_string(http::parse_address(*to));
  }
  return spec;
}

bool Rule::covers(const RequestLine& request) const {
  // In doubt, a rule that blocks holds, and one that allows does not.
  const bool blocks = action == Action::block;
  const auto is_method = [&](const std::string& one) { return to_lower(one) == to_lower(request.method); };
  if (!methods.empty() && !std::ranges::any_of(methods, is_method)) return false;
  if (!path || *path == "/") return true;
  if (request.is_ambiguous()) return blocks;
  return ::fnmatch(path->c_str(), request.path.c_str(), FNM_LEADING_DIR | (blocks ? FNM_CASEFOLD : 0)) == 0;
}

bool Rule::precedes(const Rule& other) const {
  const auto rank = [](const Rule& rule) {
    return std::tuple(rule.pattern.is_exact(), rule.pattern.host.size(), rule.pattern.port.has_value(),
                      rule.path.value_or("").size(), !rule.methods.empty(), rule.machine.has_value(),
                      rule.action == Action::block);
  };
  return rank(*this) > rank(other);
}

std::string Rule::describe() const {
  return fmt::format("rule {} ({} {}{}{})", id, to_string(action), methods.empty() ? "" : join(methods, ",") + " ",
                     host, path.value_or(""));
}

}  // namespace roost::gateway
