#include "identity/accounts.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

NewToken insert_token(Transaction& sql, const UserId& owner, const std::string& name, bool local,
                      const std::optional<std::string>& network = {}) {
  // Some versions of E2B's SDKs refuse a key of any other form.
  NewToken made{{TokenId::generate(), name, now(), local, network},
                network ? "e2b_" + to_hex(random_bytes(20)) : "roost_" + random_name(40)};
  sql.execute(
      "INSERT INTO tokens (id, owner_id, name, hash, created_at, is_local, network) VALUES (?, ?, ?, ?, ?, ?, ?)",
      made.id, owner, name, sha256(made.token), made.created_at, local, network);
  return made;
}

UserId first_administrator(Transaction& sql) {
  const auto row =
      sql.query_one("SELECT id FROM users WHERE role = ? ORDER BY created_at LIMIT 1", Role::administrator);
  if (row) return row->get<UserId>(0);
  auto id = UserId::generate();
  sql.execute("INSERT INTO users (id, name, role, created_at) VALUES (?, 'admin', ?, ?)", id, Role::administrator,
              now());
  return id;
}

}  // namespace

void Caller::require_administrator() const {
  if (role != Role::administrator) fail(ErrorKind::forbidden, "only an administrator may do that");
}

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
           "ALTER TABLE tokens ADD COLUMN network TEXT;"}};
}

Task<> Accounts::ensure_local_token(fs::path file) {
  co_await database_.write([&](Transaction& sql) {
    const auto present = read_file_if_present(file).value_or("");
    if (sql.query_one("SELECT 1 FROM tokens WHERE hash = ?", sha256(trim(present)))) return;
    sql.execute("DELETE FROM tokens WHERE is_local = 1");
    write_file_durably(file, insert_token(sql, first_administrator(sql), "local", true).token + "\n");
  });
}

Task<Caller> Accounts::authenticate(std::string token) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT users.id, role, network FROM tokens JOIN users ON users.id = owner_id WHERE hash = ?",
                         sha256(token));
  });
  if (!row) fail(ErrorKind::unauthorized, "the token is unknown or was revoked; `roost token create` makes one");
  if (row->get<std::optional<std::string>>(2))
    fail(ErrorKind::unauthorized, "that key is for E2B's API alone; `roost token create` makes a token");
  co_return Caller{row->get<UserId>(0), row->get<Role>(1)};
}

Task<KeyHolder> Accounts::authenticate_key(std::string key) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT owner_id, network FROM tokens WHERE hash = ? AND network IS NOT NULL", sha256(key));
  });
  if (!row)
    fail(ErrorKind::unauthorized, "the API key is unknown or was revoked; `roost token create --e2b` makes one");
  co_return KeyHolder{row->get<UserId>(0), row->get<std::string>(1)};
}

Task<NewToken> Accounts::create_token(UserId owner, std::string name, std::optional<std::string> network) {
  if (name != printable(name, 100)) fail(ErrorKind::invalid, "a token's name is one line of at most 100 bytes");
  co_return co_await database_.write([&](Transaction& sql) { return insert_token(sql, owner, name, false, network); });
}

Task<std::vector<TokenInfo>> Accounts::list_tokens(UserId owner) {
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<TokenInfo> tokens;
    for (const auto& row :
         sql.query("SELECT id, name, created_at, is_local, network FROM tokens WHERE owner_id = ? ORDER BY created_at",
                   owner)) {
      auto& token = tokens.emplace_back();
      row.read(token.id, token.name, token.created_at, token.local, token.network);
    }
    return tokens;
  });
}

Task<> Accounts::revoke_token(UserId owner, TokenId id) {
  co_await database_.write([&](Transaction& sql) {
    const auto row = sql.query_one("DELETE FROM tokens WHERE id = ? AND owner_id = ? RETURNING is_local", id, owner);
    if (!row) fail(ErrorKind::not_found, "there is no token {}; `roost token ls` lists them", id);
    if (row->get<bool>(0)) {
      fail(ErrorKind::conflict,
           "the CLI needs the local token; to replace it, stop the server, delete the file `token` in its home, and "
           "start it again");
    }
  });
}

}  // namespace roost::identity
