#pragma once

#include "base/json.hpp"

namespace roost::identity {

BOOST_DEFINE_ENUM_CLASS(Role, administrator, member)

/// The parts of the API that a token can be limited to. No scope names the last two: `account` makes credentials, and
/// so needs a token with no limit, and `any` tells nothing of the user's.
BOOST_DEFINE_ENUM_CLASS(Area, sessions, machines, memory, settings, usage, metrics, admin, account, any)

enum class Access { read, write };

/// Each is an area's name, or that and ":read". Without a list, there is no limit.
using Scopes = std::optional<std::vector<std::string>>;

/// Throws `invalid`, naming those that there are.
void check_scopes(const Scopes& scopes);

/// Who a request is from.
struct Caller {
  UserId user;
  Role role = Role::member;
  std::optional<DeviceId> device;  ///< If it has a cookie, and not a token.
  std::optional<TokenId> token;
  Scopes scopes;
  bool is_service = false;

  // A credential that this caller makes is bound by these two as well, so that none outlives the one that made it.
  std::optional<Time> expires_at;
  std::optional<DeviceId> tied_to;

  std::int64_t revocations_seen = 0;

  bool may(Area area, Access access) const;

  // These throw `forbidden`.
  void require(Area area, Access access) const;
  void require_administrator() const;
};

/// Owns what belongs to no person: prices, shared models, the default budget, and the record of administrative acts.
/// It has a row among the users, and no way to sign in.
const UserId& installation();

}  // namespace roost::identity
