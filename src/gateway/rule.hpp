#pragma once

#include "base/json.hpp"
#include "http/url.hpp"

namespace roost::gateway {

/// Its host is as normalize_host() gives it.
using Destination = http::Address;

/// HOST[:PORT]. The host is a name, an IP address, "*.example.com" for all names below one, or "*" for all.
struct HostPattern {
  std::string host;
  std::optional<std::uint16_t> port;

  /// Throws `invalid`, saying what it should look like.
  static HostPattern parse(std::string_view text);

  bool is_exact() const { return !host.starts_with('*'); }
  bool matches(const Destination& destination) const;
  std::string str() const;
};

/// What rules see of an HTTP request.
struct RequestLine {
  std::string method;
  std::string path;      ///< Decoded, with no query.
  bool uploads = false;  ///< It has a body, or switches protocols.

  /// Whether servers would differ on where this path leads, as with "/a/../b".
  bool is_ambiguous() const;
};

BOOST_DEFINE_ENUM_CLASS(Action, allow, block)

/// What a user asks for.
struct RuleSpec {
  Action action = Action::allow;
  std::string host;  ///< A HostPattern.
  std::vector<std::string> methods;
  std::optional<std::string> path;
  std::optional<std::string> to;     ///< The address and port at which the host is served.
  std::optional<MachineId> machine;  ///< Without it, the rule is for all of its owner's.

  /// Checks it, and gives it in the one form in which it is stored. Throws `invalid`, naming the field.
  RuleSpec normalized() const;
};
BOOST_DESCRIBE_STRUCT(RuleSpec, (), (action, host, methods, path, to, machine))

struct Rule : RuleSpec {
  RuleId id;
  bool reaches_private = false;  ///< An administrator named this host exactly.
  Time created_at;
  HostPattern pattern;  ///< `host`, parsed.

  /// Whether it is only about some HTTP requests.
  bool is_partial() const { return path || !methods.empty(); }
  bool covers(const RequestLine& request) const;

  /// Whether it is consulted before `other`: the more specific comes first.
  bool precedes(const Rule& other) const;

  /// "rule r_… (allow GET example.com/docs)"
  std::string describe() const;
};
BOOST_DESCRIBE_STRUCT(Rule, (RuleSpec), (id, reaches_private, created_at))

/// What HTTP allows as a method, or as a header's name.
bool is_token(std::string_view text);

}  // namespace roost::gateway
