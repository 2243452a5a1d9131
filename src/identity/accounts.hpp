#pragma once

#include "base/fd.hpp"
#include "store/database.hpp"

namespace roost::identity {

BOOST_DEFINE_ENUM_CLASS(Role, administrator, member)

/// Who a request is from.
struct Caller {
  UserId user;
  Role role = Role::member;
  std::optional<DeviceId> device;  ///< If it has a cookie, and not a token.

  void require_administrator() const;
};

struct TokenInfo {
  TokenId id;
  std::string name;
  Time created_at;
  bool local = false;  ///< The one that the CLI on the server's host uses.
};
BOOST_DESCRIBE_STRUCT(TokenInfo, (), (id, name, created_at, local))

struct NewToken : TokenInfo {
  std::string token;  ///< Shown this once.
};
BOOST_DESCRIBE_STRUCT(NewToken, (TokenInfo), (token))

/// Users and their tokens. Only a token's SHA-256 is stored; it has 200 random bits, so that needs no salt or
/// stretching.
class Accounts {
 public:
  static store::Schema schema();

  explicit Accounts(store::Database& database) : database_(database) {}

  /// Makes the first administrator if there is none, and sees that `file` holds a token of theirs.
  Task<> ensure_local_token(fs::path file);

  /// Throws `unauthorized`.
  Task<Caller> authenticate(std::string token);

  Task<NewToken> create_token(UserId owner, std::string name);
  Task<std::vector<TokenInfo>> list_tokens(UserId owner);
  Task<> revoke_token(UserId owner, TokenId id);

 private:
  store::Database& database_;
};

}  // namespace roost::identity
