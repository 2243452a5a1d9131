#include "identity/secrets.hpp"

#include <sodium.h>

#include "base/digest.hpp"
#include "base/file.hpp"
#include "identity/caller.hpp"
#include "identity/cipher.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

constexpr std::size_t key_digits = 64;

/// Spelled out, since a stored cipher depends on it and the structs may grow.
std::string covered_text(const UserId& owner, const SecretInfo& info) {
  return join({owner.str(), info.id.str(), to_string(info.kind), join(info.hosts, " "), join(info.headers, " "),
               info.allow_http ? "http" : "https"},
              "\n");
}

std::vector<std::string> values_before(const std::string& value, Contents old) {
  constexpr std::size_t most = 2;
  old.former.insert(old.former.begin(), old.value);
  std::erase_if(old.former, [&](const std::string& one) { return one.empty() || one == value; });
  old.former.resize(std::min(old.former.size(), most));
  return old.former;
}

std::string load_key(const fs::path& file) {
  if (::sodium_init() < 0) fail(ErrorKind::internal, "cannot set up libsodium");
  if (!fs::exists(file)) write_file_durably(file, to_hex(random_bytes(key_digits / 2)) + "\n");
  std::string key(trim(read_file(file)));
  if (key.size() != key_digits) {
    fail(ErrorKind::invalid, "{} is damaged; restore it from a backup, or delete it and set each secret again",
         file.string());
  }
  return key;
}

std::string derive_from(const std::string& key, std::string_view label) {
  std::string derived(crypto_generichash_BYTES, '\0');
  crypto_generichash(octets(derived.data()), derived.size(), octets(label), label.size(), octets(key), key.size());
  return derived;
}

}  // namespace

store::Schema Secrets::schema() {
  return {"secrets", {R"(
    CREATE TABLE secrets (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      kind TEXT NOT NULL,
      binding TEXT NOT NULL,
      sealed TEXT NOT NULL,
      created_at BIGINT NOT NULL,
      updated_at BIGINT NOT NULL,
      UNIQUE (owner_id, name));
  )"}};
}

Secrets::Secrets(store::Database& database, const fs::path& key_file) : database_(database), key_(load_key(key_file)) {}

Task<> Secrets::open() {
  const auto rows = co_await database_.read([](Transaction& sql) {
    return sql.query(
        "SELECT owner_id, sealed, id, name, kind, binding, created_at, updated_at FROM secrets ORDER BY created_at");
  });
  for (const auto& row : rows) {
    UserId owner;
    std::string sealed;
    SecretInfo info;
    row.read(owner, sealed, info.id, info.name, info.kind, static_cast<Binding&>(info), info.created_at,
             info.updated_at);
    const auto contents = unseal(owner, info, sealed);
    if (!contents) info.problem = "it does not open with this server's secret.key; restore that file, or set it again";
    remember(owner, {info, contents.value_or(Contents())});
  }
}

std::vector<Secrets::Held> Secrets::of(const UserId& owner) const {
  std::vector<Held> all;
  const auto add = [&](const UserId& holder) {
    if (const auto found = secrets_.find(holder); found != secrets_.end())
      all.insert(all.end(), found->second.begin(), found->second.end());
  };
  add(owner);
  if (owner != installation()) add(installation());
  return all;
}

Secrets::Held Secrets::find(const UserId& owner, std::string_view name) const {
  const auto all = of(owner);
  const auto found = std::ranges::find_if(all, [&](const Held& one) { return one->info.name == name; });
  return found != all.end() ? *found : nullptr;
}

SecretInfo Secrets::put(Transaction& sql, const UserId& owner, Secret secret) {
  auto& info = secret.info;
  info.id = SecretId::generate();
  info.created_at = info.updated_at = now();
  const auto old = sql.query_one(
      "DELETE FROM secrets WHERE owner_id = ? AND name = ? RETURNING id, created_at, updated_at, kind, binding, sealed",
      owner, info.name);
  if (old) {
    old->read(info.id, info.created_at);
    // renew() tells one version from the next by this.
    info.updated_at = std::max(info.updated_at, old->get<Time>(2) + 1ms);
    const SecretInfo was{old->get<Binding>(4), info.id, info.name, old->get<SecretKind>(3)};
    secret.contents.former =
        values_before(secret.contents.value, unseal(owner, was, old->get<std::string>(5)).value_or(Contents()));
  }
  sql.execute(
      "INSERT INTO secrets (id, owner_id, name, kind, binding, sealed, created_at, updated_at)"
      " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      info.id, owner, info.name, info.kind, static_cast<const Binding&>(info), seal(owner, secret), info.created_at,
      info.updated_at);
  sql.after_commit([this, owner, secret] { remember(owner, secret); });
  return info;
}

void Secrets::remove(Transaction& sql, const UserId& owner, const std::string& name) {
  if (sql.execute("DELETE FROM secrets WHERE owner_id = ? AND name = ?", owner, printable(name)) == 0) {
    fail(ErrorKind::not_found, "there is no secret '{}'; `roost secret ls` lists them", printable(name, 70));
  }
  sql.after_commit(
      [this, owner, name] { std::erase_if(secrets_[owner], [&](const Held& one) { return one->info.name == name; }); });
}

Task<> Secrets::renew(UserId owner, Held old, Contents contents) {
  co_await database_.write([&](Transaction& sql) {
    if (sql.query_one("SELECT 1 FROM secrets WHERE id = ? AND updated_at = ?", old->info.id, old->info.updated_at)) {
      put(sql, owner, {old->info, contents});
    }
  });
}

void Secrets::remember(const UserId& owner, Secret secret) {
  auto& all = secrets_[owner];
  auto place = std::ranges::find_if(all, [&](const Held& one) { return one->info.id == secret.info.id; });
  if (place == all.end()) place = all.emplace(place);
  *place = std::make_shared<const Secret>(std::move(secret));
}

std::string Secrets::derive(std::string_view label) const {
  return derive_from(key_, label);
}

std::string derive_key(const fs::path& key_file, std::string_view label) {
  return derive_from(load_key(key_file), label);
}

std::string Secrets::seal(const UserId& owner, const Secret& secret) const {
  return encrypt(derive("secrets"), encode(secret.contents), covered_text(owner, secret.info));
}

std::optional<Contents> Secrets::unseal(const UserId& owner, const SecretInfo& info, std::string_view sealed) const {
  const auto plain = decrypt(derive("secrets"), sealed, covered_text(owner, info));
  return plain ? std::optional(decode<Contents>(*plain)) : std::nullopt;
}

}  // namespace roost::identity
