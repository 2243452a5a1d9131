#pragma once

#include "identity/revocations.hpp"

namespace roost::identity {

struct User {
  UserId id;
  std::string name;
  Role role = Role::member;
  std::optional<std::string> email;  ///< By which the sign-in provider first knows them.

  // An end user has these two: whose service made them, and its own id for them.
  std::optional<UserId> service;
  std::optional<std::string> outside_id;
  Time created_at;

  /// As people know them.
  std::string label() const { return outside_id.value_or(name); }
};
BOOST_DESCRIBE_STRUCT(User, (), (id, name, role, email, service, outside_id, created_at))

/// What is not given stays as it is. An empty address removes it.
struct UserChange {
  std::optional<std::string> name;
  std::optional<Role> role;
  std::optional<std::string> email;
};
BOOST_DESCRIBE_STRUCT(UserChange, (), (name, role, email))

/// Who the sign-in provider says that someone is.
struct Claims {
  std::string subject;               ///< With the issuer.
  std::optional<std::string> email;  ///< Only if it is verified.
};

/// Each change is an administrative act of `actor`'s, and is recorded with it.
class Users {
 public:
  Users(store::Database& database, Revocations& revocations) : database_(database), revocations_(revocations) {}

  // These two throw `not_found`, also for one who is being removed.
  static User get(store::Transaction& sql, const UserId& id);
  static User end_user(store::Transaction& sql, const UserId& service, const std::string& outside_id);
  Task<User> get(UserId id) const;
  Task<User> end_user(UserId service, std::string outside_id) const;
  Task<std::optional<User>> named(std::string name) const;

  /// Newest first, from those made before the given time and id. Without `service`, no end users.
  Task<std::vector<User>> list(std::optional<UserId> service, std::pair<Time, std::string> before,
                               std::int64_t limit) const;

  /// Whether they still have a row. What is written in batches is dropped for one who has none.
  static bool exists(store::Transaction& sql, const UserId& id);

  Task<User> add(UserId actor, UserChange wanted);
  Task<User> change(UserId actor, UserId id, UserChange change);

  /// It gives the one that there is, if there is one.
  Task<User> add_end_user(UserId service, std::string outside_id);

  /// The user with that subject, or else the one with that address who has never signed in. Failing both, it makes a
  /// member if `may_join`, and otherwise throws `forbidden`.
  Task<User> sign_in(Claims claims, bool may_join);

  /// From now on nobody can act as them. Their rows stay until their things are gone.
  Task<> mark_leaving(UserId actor, UserId id);
  Task<std::vector<UserId>> leaving() const;

 private:
  store::Database& database_;
  Revocations& revocations_;
};

}  // namespace roost::identity
