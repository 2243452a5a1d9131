#pragma once

#include "base/fd.hpp"
#include "identity/revocations.hpp"

namespace roost::identity {

struct TokenTerms {
  std::string name;

  /// Only a key for E2B's API has this: the widest network level of the sandboxes that it makes.
  std::optional<std::string> network;
  Scopes scopes;
  std::optional<Time> expires_at;
  bool service = false;  ///< It makes end users, and acts for them.
};
BOOST_DESCRIBE_STRUCT(TokenTerms, (), (name, network, scopes, expires_at, service))

struct TokenInfo : TokenTerms {
  TokenId id;
  Time created_at;
  bool local = false;              ///< The one that the CLI on the server's host uses.
  std::optional<DeviceId> device;  ///< It goes when that is revoked.
};
BOOST_DESCRIBE_STRUCT(TokenInfo, (TokenTerms), (id, created_at, local, device))

struct KeyHolder {
  UserId user;
  std::string network;
  Role role = Role::member;
};

struct NewToken : TokenInfo {
  std::string token;  ///< Shown this once.
};
BOOST_DESCRIBE_STRUCT(NewToken, (TokenInfo), (token))

/// Tokens, and whose they are. Only a token's SHA-256 is stored; it has at least 160 random bits, so that needs no salt
/// or stretching.
class Accounts {
 public:
  /// With the tables of Users.
  static store::Schema schema();

  explicit Accounts(store::Database& database) : database_(database) {}

  Revocations& revocations() { return revocations_; }

  /// Makes the first administrator if there is none, and sees that `file` holds a token of theirs.
  Task<> ensure_local_token(fs::path file);

  /// Throws `unauthorized`. With `end_user`, the token is a service's, and the caller is that end user.
  Task<Caller> authenticate(std::string token, std::optional<std::string> end_user = {});

  /// The same for a key, which is good for sandboxes alone. A service's token passes for one.
  Task<KeyHolder> authenticate_key(std::string key, std::optional<std::string> end_user = {});

  /// For another owner than the maker, or for a service, the maker must be an administrator.
  Task<NewToken> create_token(Caller maker, UserId owner, TokenTerms terms);
  Task<std::vector<TokenInfo>> list_tokens(UserId owner);
  Task<> revoke_token(Caller caller, UserId owner, TokenId id);

  /// A code that log_in() takes once, until that time. Of `holder`, the user and the two bounds count.
  Task<std::string> make_login_code(Caller holder, Time until);
  Task<NewToken> log_in(std::string code, std::string name);

 private:
  struct Holder {
    Caller caller;
    std::optional<std::string> network;
  };

  Task<std::optional<Holder>> find(std::string token, std::optional<std::string> end_user);

  store::Database& database_;
  Revocations revocations_;
};

}  // namespace roost::identity
