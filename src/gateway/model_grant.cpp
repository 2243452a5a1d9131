#include "gateway/model_grant.hpp"

#include "gateway/addresses.hpp"
#include "usage/meter.hpp"

namespace roost::gateway {

Destination ModelGrant::served_at() const {
  const auto address = http::parse_url(url).value().address;
  return {http::normalize_host(address.host).value(), address.port};
}

Destination ModelGrant::destination() const {
  auto place = served_at();
  if (is_loopback(place.host)) place.host = "model.roost.internal";
  return place;
}

std::string ModelGrant::url_in_machine() const {
  auto parsed = http::parse_url(url).value();
  if (destination() != served_at()) parsed.authority = to_string(destination());
  return parsed.str();
}

bool ModelGrant::owns(const RequestLine& request) const {
  const auto prefix = http::unescape(http::parse_url(url).value().prefix);
  if (request.is_ambiguous() || !request.path.starts_with(prefix + "/")) return false;
  auto path = std::string_view(request.path).substr(prefix.size());
  for (const std::string_view version : {"/v1/", "/v1beta/"}) {
    if (path.starts_with(version)) path.remove_prefix(version.size() - 1);
  }
  if (request.method == "GET") return !request.uploads && (path == "/models" || path.starts_with("/models/"));
  if (request.method != "POST") return false;
  if (path.starts_with("/models/")) return usage::is_inference_path(path) || path.ends_with(":countTokens");
  return std::ranges::count(std::array<std::string_view, 5>{"/messages", "/messages/count_tokens", "/chat/completions",
                                                            "/responses", "/responses/compact"},
                            path) > 0;
}

}  // namespace roost::gateway
