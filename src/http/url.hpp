#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roost::http {

struct Address {
  std::string host;  ///< A name or an IP address, with no brackets.
  std::uint16_t port = 0;

  auto operator<=>(const Address&) const = default;
};

/// "127.0.0.1:7420", "[::1]:0" or "localhost:80".
Address parse_address(std::string_view text);
std::string to_string(const Address& address);

/// Where a server is: "https://example.org/roost".
struct BaseUrl {
  bool tls = false;
  Address address;
  std::string authority;
  std::string prefix;
};

BaseUrl parse_base_url(std::string_view text);

/// A whole URL. Its `prefix` is its path, as it was written.
struct Url : BaseUrl {
  std::string query;  ///< With its question mark, or empty.
  std::string user;
  std::optional<std::string> password;

  std::string target() const { return (prefix.empty() ? "/" : prefix) + query; }

  /// With no user, password or query.
  std::string str() const { return (tls ? "https://" : "http://") + authority + prefix; }
};

/// Nothing unless it is an http or https URL with a host.
std::optional<Url> parse_url(std::string_view text);

/// Where `reference`, such as a redirection's, leads from `base`. Throws `invalid`.
std::string resolve_url(std::string_view base, std::string_view reference);

using Query = std::map<std::string, std::string, std::less<>>;

/// A request's path and query, decoded.
struct Target {
  std::vector<std::string> segments;
  Query query;
};

Target parse_target(std::string_view text);

/// Makes any text safe as one segment of a path, or one value in a query.
std::string escape(std::string_view text);
/// Undoes percent-encoding. What is not valid as that stays as it is.
std::string unescape(std::string_view text);

/// As a query, or the body of a form.
std::string encode_form(const Query& query);

std::string with_query(std::string path, const Query& query);

}  // namespace roost::http
