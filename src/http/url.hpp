#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace roost::http {

struct Address {
  std::string host;  ///< A name or an IP address, with no brackets.
  std::uint16_t port = 0;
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

using Query = std::map<std::string, std::string, std::less<>>;

/// A request's path and query, decoded.
struct Target {
  std::vector<std::string> segments;
  Query query;
};

Target parse_target(std::string_view text);

/// Makes any text safe as one segment of a path, or one value in a query.
std::string escape(std::string_view text);
std::string with_query(std::string path, const Query& query);

}  // namespace roost::http
