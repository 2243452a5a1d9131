#include "identity/accounts.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"
#include "identity/audit.hpp"
#include "identity/users.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

NewToken insert_token(Transaction& sql, const UserId& owner, const TokenTerms& terms, bool local,
                      const std::optional<DeviceId>& device = {}) {
  if (terms.name != printable(terms.name, 100))
    fail(ErrorKind::invalid, "a token's name is one line of at most 100 bytes");
  // Some versions of E2B's SDKs refuse a key of any other form.
  NewToken made{{terms, TokenId::generate(), now(), local, device},
                terms.network ? "e2b_" + to_hex(random_bytes(20)) : "roost_" + random_name(40)};
  sql.execute(
      "INSERT INTO tokens (id, owner_id, name, hash, created_at, is_local, network, scopes, expires_at, is_service,"
      " device_id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      made.id, owner, made.name, sha256(made.token), made.created_at, local, made.network, made.scopes, made.expires_at,
      made.service, device);
  return made;
}

UserId first_administrator(Transaction& sql) {
  const auto row = sql.query_one("SELECT id FROM users WHERE role = ? AND is_leaving = 0 ORDER BY created_at LIMIT 1",
                                 Role::administrator);
  if (row) return row->get<UserId>(0);
  auto id = UserId::generate();
  sql.execute("INSERT INTO users (id, name, role, created_at) VALUES (?, 'admin', ?, ?)", id, Role::administrator,
              now());
  return id;
}

void record(Transaction& sql, const Caller& actor, const UserId& owner, const TokenId& id, const char* decision,
            bool is_service) {
  AuditEntry entry{.type = "token", .decision = decision};
  entry.detail = fmt::format("{}token {} of {}", is_service ? "service " : "", id, owner);
  if (is_service || owner != actor.user) AuditLog::append_act(sql, actor.user, entry);
  if (owner != actor.user) entry.actor = actor.user;
  if (!is_service || owner != actor.user) AuditLog::append(sql, owner, entry);
}

}  // namespace

store::Schema Accounts::schema() {
  return {"identity",
          {R"(
    CREATE TABLE users (
      id TEXT PRIMARY KEY,
      name TEXT NOT NULL UNIQUE,
      role TEXT NOT NULL,
      created_at BIGINT NOT NULL);
    CREATE TABLE tokens (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      hash TEXT NOT NULL UNIQUE,
      created_at BIGINT NOT NULL,
      is_local BIGINT NOT NULL);
  )",
           "ALTER TABLE tokens ADD COLUMN network TEXT;", R"(
    INSERT INTO users VALUES ('u_r00st0000000', '(installation)', 'member', 0);
    ALTER TABLE users ADD COLUMN email TEXT;
    ALTER TABLE users ADD COLUMN subject TEXT;
    ALTER TABLE users ADD COLUMN service_id TEXT;
    ALTER TABLE users ADD COLUMN outside_id TEXT;
    ALTER TABLE users ADD COLUMN is_leaving BIGINT NOT NULL DEFAULT 0;
    CREATE UNIQUE INDEX users_by_email ON users (email);
    CREATE UNIQUE INDEX users_by_subject ON users (subject);
    CREATE UNIQUE INDEX users_by_outside_id ON users (service_id, outside_id);

    ALTER TABLE tokens ADD COLUMN scopes TEXT;
    ALTER TABLE tokens ADD COLUMN expires_at BIGINT;
    ALTER TABLE tokens ADD COLUMN is_service BIGINT NOT NULL DEFAULT 0;
    ALTER TABLE tokens ADD COLUMN device_id TEXT;

    -- `lasts_until` and `device_id` are for the token that a code becomes.
    CREATE TABLE login_codes (
      hash TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      expires_at BIGINT NOT NULL,
      lasts_until BIGINT,
      device_id TEXT);
  )"}};
}

Task<> Accounts::ensure_local_token(fs::path file) {
  co_await database_.write([&](Transaction& sql) {
    const auto present = read_file_if_present(file).value_or("");
    if (sql.query_one("SELECT 1 FROM tokens WHERE hash = ?", sha256(trim(present)))) return;
    sql.execute("DELETE FROM tokens WHERE is_local = 1");
    write_file_durably(file, insert_token(sql, first_administrator(sql), {"local"}, true).token + "\n");
  });
}

Task<std::optional<Accounts::Holder>> Accounts::find(std::string token, std::optional<std::string> end_user) {
  Holder holder{{.revocations_seen = revocations_.count()}};
  auto& caller = holder.caller;
  co_return co_await database_.read([&](Transaction& sql) -> std::optional<Holder> {
    const auto row = sql.query_one(
        "SELECT users.id, role, tokens.id, scopes, is_service, expires_at, device_id, network"
        " FROM tokens JOIN users ON users.id = owner_id WHERE hash = ? AND is_leaving = 0",
        sha256(token));
    if (!row) return std::nullopt;
    row->read(caller.user, caller.role, caller.token, caller.scopes, caller.is_service, caller.expires_at,
              caller.tied_to, holder.network);
    if (caller.expires_at.value_or(Time::max()) <= now())
      fail(ErrorKind::unauthorized, "the token expired at {}", to_string(*caller.expires_at));
    if (!end_user) return holder;

    if (!std::exchange(caller.is_service, false)) {
      fail(ErrorKind::forbidden, "only a service's token acts for others; `roost token create --service` makes one");
    }
    caller.user = Users::end_user(sql, caller.user, *end_user).id;
    caller.role = Role::member;
    return holder;
  });
}

Task<Caller> Accounts::authenticate(std::string token, std::optional<std::string> end_user) {
  const auto holder = co_await find(std::move(token), std::move(end_user));
  if (!holder) fail(ErrorKind::unauthorized, "the token is unknown or was revoked; `roost token create` makes one");
  if (holder->network)
    fail(ErrorKind::unauthorized, "that key is for E2B's API alone; `roost token create` makes a token");
  co_return holder->caller;
}

Task<KeyHolder> Accounts::authenticate_key(std::string key, std::optional<std::string> end_user) {
  const auto holder = co_await find(std::move(key), end_user);
  if (!holder || (!holder->network && !end_user))
    fail(ErrorKind::unauthorized, "the API key is unknown or was revoked; `roost token create --e2b` makes one");
  if (holder->caller.is_service)
    fail(ErrorKind::forbidden, "a service's key acts for an end user; name one in the header Roost-User");
  holder->caller.require(Area::machines, Access::write);
  co_return KeyHolder{holder->caller.user, holder->network.value_or("public"), holder->caller.role};
}

Task<NewToken> Accounts::create_token(Caller maker, UserId owner, TokenTerms terms) {
  if (owner != maker.user || terms.service) maker.require_administrator();
  check_scopes(terms.scopes);
  if (terms.network && terms.scopes) fail(ErrorKind::invalid, "a key for E2B's API has no scopes");
  if (maker.expires_at) terms.expires_at = std::min(terms.expires_at.value_or(Time::max()), *maker.expires_at);
  co_return co_await database_.write([&](Transaction& sql) {
    if (Users::get(sql, owner).service && terms.service)
      fail(ErrorKind::invalid, "an end user cannot have end users of their own");
    auto made = insert_token(sql, owner, terms, false, maker.tied_to);
    record(sql, maker, owner, made.id, "made", terms.service);
    return made;
  });
}

Task<std::vector<TokenInfo>> Accounts::list_tokens(UserId owner) {
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<TokenInfo> tokens;
    for (const auto& row : sql.query("SELECT id, name, created_at, is_local, network, scopes, expires_at, is_service,"
                                     " device_id FROM tokens WHERE owner_id = ? ORDER BY created_at",
                                     owner)) {
      auto& one = tokens.emplace_back();
      row.read(one.id, one.name, one.created_at, one.local, one.network, one.scopes, one.expires_at, one.service,
               one.device);
    }
    return tokens;
  });
}

Task<> Accounts::revoke_token(Caller caller, UserId owner, TokenId id) {
  if (owner != caller.user) caller.require_administrator();
  co_await database_.write([&](Transaction& sql) {
    const auto row =
        sql.query_one("DELETE FROM tokens WHERE id = ? AND owner_id = ? RETURNING is_local, is_service", id, owner);
    if (!row) fail(ErrorKind::not_found, "there is no token {}; `roost token ls` lists them", id);
    if (row->get<bool>(0)) {
      fail(ErrorKind::conflict,
           "the CLI needs the local token; to replace it, stop the server, delete the file `token` in its home, and "
           "start it again");
    }
    record(sql, caller, owner, id, "revoked", row->get<bool>(1));
    revocations_.announce(sql, id.str());
  });
}

Task<std::string> Accounts::make_login_code(Caller holder, Time until) {
  const auto code = random_name(26);
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM login_codes WHERE expires_at <= ?", now());
    sql.execute("INSERT INTO login_codes (hash, owner_id, expires_at, lasts_until, device_id) VALUES (?, ?, ?, ?, ?)",
                sha256(code), holder.user, until, holder.expires_at, holder.tied_to);
  });
  co_return code;
}

Task<NewToken> Accounts::log_in(std::string code, std::string name) {
  co_return co_await database_.write([&](Transaction& sql) {
    const auto row = sql.query_one(
        "DELETE FROM login_codes WHERE hash = ? AND expires_at > ? RETURNING owner_id, lasts_until, device_id",
        sha256(to_lower(trim(code))), now());
    if (!row) fail(ErrorKind::unauthorized, "that code is wrong, used or expired; `roost user invite` gives a new one");
    Caller holder;
    row->read(holder.user, holder.expires_at, holder.tied_to);
    auto made = insert_token(sql, holder.user, {.name = name, .expires_at = holder.expires_at}, false, holder.tied_to);
    record(sql, holder, holder.user, made.id, "made", false);
    return made;
  });
}

}  // namespace roost::identity
