#include "identity/users.hpp"

#include "identity/audit.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

const std::string select_users =
    "SELECT id, name, role, email, service_id, outside_id, created_at FROM users"
    " WHERE is_leaving = 0 AND id <> '" +
    installation().str() + "' AND ";

User from_row(const store::Row& row) {
  User one;
  row.read(one.id, one.name, one.role, one.email, one.service, one.outside_id, one.created_at);
  return one;
}

bool is_name(const std::string& text) {
  return !text.empty() && text.size() <= 100 && text != "me" && text != "all" && text != "installation" &&
         !text.starts_with(UserIdKind::prefix) && std::isalnum(static_cast<unsigned char>(text[0])) != 0 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-+@") == std::string::npos;
}

bool is_taken(Transaction& sql, const std::string& name, const UserId& asker) {
  return sql.query_one("SELECT 1 FROM users WHERE name = ? AND id <> ?", name, asker).has_value();
}

void apply(Transaction& sql, const UserChange& change, User& user) {
  user.role = change.role.value_or(user.role);
  if (change.name) {
    user.name = to_lower(*change.name);
    if (!is_name(user.name)) {
      fail(ErrorKind::invalid,
           "'{}' cannot name a user: use up to 100 letters, digits and ._-+@, and not me, all, installation or a start "
           "of u_",
           printable(*change.name, 110));
    }
    if (is_taken(sql, user.name, user.id)) fail(ErrorKind::conflict, "there is a user {} already", user.name);
  }
  if (!change.email) return;
  user.email = change.email->empty() ? std::nullopt : std::optional(to_lower(trim(*change.email)));
  if (!user.email) return;
  if (split(*user.email, '@').size() != 2 || *user.email != printable(*user.email, 254))
    fail(ErrorKind::invalid, "'{}' is not an email address", printable(*change.email, 100));
  if (sql.query_one("SELECT 1 FROM users WHERE email = ? AND id <> ?", user.email, user.id))
    fail(ErrorKind::conflict, "another user has the address {}", *user.email);
}

/// By id alone, so that the log holds nothing of a user once they are removed.
void record(Transaction& sql, const UserId& actor, const User& user, const char* decision) {
  const auto what = user.service ? "an end user" : user.role == Role::member ? "a member" : "an administrator";
  AuditLog::append_act(sql, actor,
                       {.type = "user", .decision = decision, .detail = fmt::format("{}, {}", user.id, what)});
}

User insert(Transaction& sql, const UserId& actor, User user) {
  user.created_at = now();
  sql.execute(
      "INSERT INTO users (id, name, role, email, service_id, outside_id, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
      user.id, user.name, user.role, user.email, user.service, user.outside_id, user.created_at);
  record(sql, actor, user, "added");
  return user;
}

/// So there is always an administrator, and the CLI on the server's host is always one.
void require_dispensable(Transaction& sql, const User& user) {
  if (!sql.query_one("SELECT 1 FROM tokens WHERE owner_id = ? AND is_local = 1", user.id)) return;
  fail(ErrorKind::conflict, "{} is who the CLI on the server's host acts as, and so must stay an administrator",
       user.name);
}

void check_outside_id(const std::string& id) {
  // It has to come back in a header, which loses the space around it.
  if (!id.empty() && id == printable(id, 200) && id == trim(id)) return;
  fail(ErrorKind::invalid, "an end user's id is one line of 1 to 200 bytes, with no space at either end");
}

}  // namespace

User Users::get(Transaction& sql, const UserId& id) {
  const auto row = sql.query_one(select_users + "id = ?", id);
  if (!row) fail(ErrorKind::not_found, "there is no user {}; `roost user ls` lists them", id);
  return from_row(*row);
}

User Users::end_user(Transaction& sql, const UserId& service, const std::string& outside_id) {
  check_outside_id(outside_id);
  const auto row = sql.query_one(select_users + "service_id = ? AND outside_id = ?", service, outside_id);
  if (!row) fail(ErrorKind::not_found, "there is no end user '{}'; PUT /api/v1/end-users/ID makes one", outside_id);
  return from_row(*row);
}

bool Users::exists(Transaction& sql, const UserId& id) {
  return sql.query_one("SELECT 1 FROM users WHERE id = ?", id).has_value();
}

Task<User> Users::get(UserId id) const {
  co_return co_await database_.read([&](Transaction& sql) { return get(sql, id); });
}

Task<User> Users::end_user(UserId service, std::string outside_id) const {
  co_return co_await database_.read([&](Transaction& sql) { return end_user(sql, service, outside_id); });
}

Task<std::optional<User>> Users::named(std::string name) const {
  const auto row = co_await database_.read(
      [&](Transaction& sql) { return sql.query_one(select_users + "name = ?", to_lower(printable(name))); });
  co_return row ? std::optional(from_row(*row)) : std::nullopt;
}

Task<std::vector<User>> Users::list(std::optional<UserId> service, std::pair<Time, std::string> before,
                                    std::int64_t limit) const {
  const auto rows = co_await database_.read([&](Transaction& sql) {
    return sql.query(select_users +
                         "COALESCE(service_id, '') = COALESCE(?, '') AND (created_at, id) < (?, ?)"
                         " ORDER BY created_at DESC, id DESC LIMIT ?",
                     service, before.first, before.second, limit);
  });
  std::vector<User> users;
  std::ranges::transform(rows, std::back_inserter(users), from_row);
  co_return users;
}

Task<User> Users::add(UserId actor, UserChange wanted) {
  if (!wanted.name) fail(ErrorKind::invalid, "a user needs a name");
  co_return co_await database_.write([&](Transaction& sql) {
    User user{UserId::generate()};
    apply(sql, wanted, user);
    return insert(sql, actor, user);
  });
}

Task<User> Users::change(UserId actor, UserId id, UserChange change) {
  co_return co_await database_.write([&](Transaction& sql) {
    const auto old = get(sql, id);
    if (old.service) fail(ErrorKind::invalid, "an end user has no name, role or address to change");
    auto user = old;
    apply(sql, change, user);
    if (user.role != old.role) {
      require_dispensable(sql, old);
      revocations_.announce(sql, id.str());
    }
    // Whoever has the new address is who signs in from now on.
    if (user.email != old.email) sql.execute("UPDATE users SET subject = NULL WHERE id = ?", id);
    sql.execute("UPDATE users SET name = ?, role = ?, email = ? WHERE id = ?", user.name, user.role, user.email, id);
    record(sql, actor, user, user.email != old.email ? "changed, with the address" : "changed");
    return user;
  });
}

Task<User> Users::add_end_user(UserId service, std::string outside_id) {
  check_outside_id(outside_id);
  co_return co_await database_.write([&](Transaction& sql) {
    get(sql, service);
    const auto old =
        sql.query_one("SELECT is_leaving FROM users WHERE service_id = ? AND outside_id = ?", service, outside_id);
    if (old && old->get<bool>(0)) fail(ErrorKind::conflict, "that end user is being removed; try again in a moment");
    if (old) return end_user(sql, service, outside_id);
    const auto id = UserId::generate();
    return insert(sql, service, {.id = id, .name = id.str(), .service = service, .outside_id = outside_id});
  });
}

Task<User> Users::sign_in(Claims claims, bool may_join) {
  co_return co_await database_.write([&](Transaction& sql) {
    auto row = sql.query_one(select_users + "subject = ?", claims.subject);
    if (row) return from_row(*row);
    if (!claims.email) fail(ErrorKind::forbidden, "the provider gave no verified email address for you");

    // One who has signed in before is known by subject alone, since an address can pass to someone else.
    row = sql.query_one(select_users + "email = ? AND subject IS NULL", claims.email);
    if (!row && !may_join) {
      fail(ErrorKind::forbidden,
           "Roost has no user for {0}; an administrator adds one with `roost user add NAME --email {0}`",
           printable(*claims.email, 254));
    }
    auto user = row ? from_row(*row) : User{UserId::generate()};
    if (!row) {
      const auto& email = *claims.email;
      const bool is_free = is_name(email) && !is_taken(sql, email, user.id);
      apply(sql, {.name = is_free ? email : "user-" + random_name(6), .email = email}, user);
      user = insert(sql, installation(), user);
    }
    sql.execute("UPDATE users SET subject = ? WHERE id = ?", claims.subject, user.id);
    return user;
  });
}

Task<> Users::mark_leaving(UserId actor, UserId id) {
  co_await database_.write([&](Transaction& sql) {
    const auto user = get(sql, id);
    require_dispensable(sql, user);
    if (sql.query_one(select_users + "service_id = ?", id))
      fail(ErrorKind::conflict, "{0} has end users, who must go first; `roost user ls --of {0}` lists them", user.name);
    sql.execute("UPDATE users SET is_leaving = 1 WHERE id = ?", id);
    for (const std::string table : {"login_codes", "pairing_codes"})
      sql.execute("DELETE FROM " + table + " WHERE owner_id = ?", id);
    record(sql, actor, user, "removed");
    revocations_.announce(sql, id.str());
  });
}

Task<std::vector<UserId>> Users::leaving() const {
  std::vector<UserId> ids;
  for (const auto& row :
       co_await database_.read([](Transaction& sql) { return sql.query("SELECT id FROM users WHERE is_leaving = 1"); }))
    ids.push_back(row.get<UserId>(0));
  co_return ids;
}

}  // namespace roost::identity
