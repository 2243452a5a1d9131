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

  /// Only a key for E2B's API has this: the widest network level of the sandboxes that it makes.
  std::optional<std::string> network;
};
BOOST_DESCRIBE_STRUCT(TokenInfo, (), (id, name, created_at, local, network))

struct KeyHolder {
  UserId user;
  std::string network;
};

struct NewToken : TokenInfo {
  std::string token;  ///< Shown this once.
};
BOOST_DESCRIBE_STRUCT(NewToken, (TokenInfo), (token))

/// Users and their tokens. Only a token's SHA-256 is stored; it has at least 160 random bits, so that needs no salt or
/// stretching.
class Accounts {
 public:
  static store::Schema schema();

  explicit Accounts(store::Database& database) : database_(database) {}

  /// Makes the first administrator if there is none, and sees that `file` holds a token of theirs.
  Task<> ensure_local_token(fs::path file);

  /// Throws `unauthorized`.
  Task<Caller> authenticate(std::string token);

  /// The same for a key, which is good for sandboxes alone.
  Task<KeyHolder> authenticate_key(std::string key);

  /// With `network`, a key.
  Task<NewToken> create_token(UserId owner, std::string name, std::optional<std::string> network = {});
  Task<std::vector<TokenInfo>> list_tokens(UserId owner);
  Task<> revoke_token(UserId owner, TokenId id);

 private:
  store::Database& database_;
};

}  // namespace roost::identity
