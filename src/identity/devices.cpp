#include "identity/devices.hpp"

#include "base/digest.hpp"
#include "identity/audit.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

constexpr std::size_t typed_length = 8;
constexpr std::size_t tries_a_minute = 10;

/// Undoes what people do to a code as they type it: capitals, spaces, and letters that look like digits.
std::string normalize(std::string_view typed) {
  auto code = to_lower(typed);
  std::erase_if(code, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  for (auto& letter : code) letter = letter == 'o' ? '0' : letter == 'i' || letter == 'l' ? '1' : letter;
  return code;
}

std::string for_reading(std::string code) {
  for (auto& letter : code) letter = static_cast<char>(std::toupper(letter));
  return code.insert(typed_length / 2, "-");
}

void record(Transaction& sql, const UserId& owner, const DeviceId& id, const char* decision) {
  AuditLog::append(sql, owner, {.type = "device", .decision = decision, .detail = id.str()});
}

void check_name(const std::string& name) {
  if (name.empty() || name != printable(name, 100)) {
    fail(ErrorKind::invalid, "a device's name is one line of 1 to 100 bytes");
  }
}

void insert_code(Transaction& sql, const UserId& owner, const std::string& code, Time expires_at,
                 std::optional<Time> lasts_until) {
  sql.execute("DELETE FROM pairing_codes WHERE expires_at <= ?", now());
  sql.execute("INSERT INTO pairing_codes (hash, owner_id, expires_at, lasts_until) VALUES (?, ?, ?, ?)",
              sha256(normalize(code)), owner, expires_at, lasts_until);
}

PairedDevice insert(Transaction& sql, const UserId& owner, const std::string& name, std::optional<Time> expires_at,
                    const char* decision) {
  PairedDevice device{{DeviceId::generate(), name, now(), now(), expires_at}, random_name(40)};
  const auto& info = device.info;
  sql.execute("DELETE FROM devices WHERE expires_at <= ?", now());
  sql.execute(
      "INSERT INTO devices (id, owner_id, name, hash, created_at, seen_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)",
      info.id, owner, name, sha256(device.credential), info.created_at, info.seen_at, expires_at);
  record(sql, owner, info.id, decision);
  return device;
}

}  // namespace

store::Schema Devices::schema() {
  return {"devices",
          {R"(
    CREATE TABLE devices (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      hash TEXT NOT NULL UNIQUE,
      created_at BIGINT NOT NULL,
      seen_at BIGINT NOT NULL);
    CREATE TABLE pairing_codes (
      hash TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      expires_at BIGINT NOT NULL);
  )",
           R"(
    ALTER TABLE devices ADD COLUMN expires_at BIGINT;
    ALTER TABLE pairing_codes ADD COLUMN lasts_until BIGINT;
  )"}};
}

Task<Invitation> Devices::invite(Caller holder) {
  const Invitation made{for_reading(random_name(typed_length)), random_name(26), now() + code_lifetime_};
  co_await database_.write([&](Transaction& sql) {
    for (const auto& code : {made.code, made.link_code})
      insert_code(sql, holder.user, code, made.expires_at, holder.expires_at);
  });
  co_return made;
}

Task<std::string> Devices::invite_until(UserId owner, Time until) {
  const auto code = random_name(26);
  co_await database_.write([&](Transaction& sql) { insert_code(sql, owner, code, until, std::nullopt); });
  co_return code;
}

Task<PairedDevice> Devices::admit(UserId owner, std::string name, Time expires_at) {
  check_name(name);
  co_return co_await database_.write(
      [&](Transaction& sql) { return insert(sql, owner, name, expires_at, "signed in"); });
}

Task<PairedDevice> Devices::pair(std::string code, std::string name) {
  check_name(name);
  code = normalize(code);
  auto& tries = tries_.at(code.size() > typed_length ? 1 : 0);
  while (!tries.empty() && Clock::now() - tries.front() > 60s) tries.pop_front();
  if (tries.size() >= tries_a_minute) fail(ErrorKind::busy, "too many wrong codes were tried; wait a minute");
  // Counted first, so that guesses which arrive together are limited too.
  tries.push_back(Clock::now());

  const auto device = co_await database_.write([&](Transaction& sql) {
    const auto row =
        sql.query_one("DELETE FROM pairing_codes WHERE hash = ? AND expires_at > ? RETURNING owner_id, lasts_until",
                      sha256(code), now());
    if (!row) fail(ErrorKind::unauthorized, "that code is wrong, used or expired; `roost pair` gives a new one");
    return insert(sql, row->get<UserId>(0), name, row->get<std::optional<Time>>(1), "paired");
  });
  if (!tries.empty()) tries.pop_back();
  co_return device;
}

Task<Caller> Devices::authenticate(std::string credential) {
  Caller caller{.revocations_seen = revocations_.count()};
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one(
        "SELECT users.id, role, devices.id, expires_at, seen_at FROM devices JOIN users ON users.id = owner_id"
        " WHERE hash = ? AND is_leaving = 0 AND (expires_at IS NULL OR expires_at > ?)",
        sha256(credential), now());
  });
  if (!row) fail(ErrorKind::unauthorized, "this device is not paired, or was revoked; `roost pair` gives a code");
  row->read(caller.user, caller.role, caller.device, caller.expires_at);
  caller.tied_to = caller.device;
  try {
    if (now() - row->get<Time>(4) > 5min) {
      co_await database_.write(
          [&](Transaction& sql) { sql.execute("UPDATE devices SET seen_at = ? WHERE id = ?", now(), caller.device); });
    }
  } catch (const Error& error) {
    // On a full disk, the owner must still get in to remove something.
    if (error.kind() != ErrorKind::no_space) throw;
  }
  co_return caller;
}

Task<std::vector<DeviceInfo>> Devices::list(UserId owner) const {
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<DeviceInfo> devices;
    for (const auto& row :
         sql.query("SELECT id, name, created_at, seen_at, expires_at FROM devices WHERE owner_id = ?", owner)) {
      auto& device = devices.emplace_back();
      row.read(device.id, device.name, device.created_at, device.seen_at, device.expires_at);
    }
    return devices;
  });
}

Task<> Devices::revoke(UserId owner, DeviceId id) {
  co_await database_.write([&](Transaction& sql) {
    if (sql.execute("DELETE FROM devices WHERE id = ? AND owner_id = ?", id, owner) == 0) {
      fail(ErrorKind::not_found, "there is no device {}; `roost device ls` lists them", id);
    }
    sql.execute("DELETE FROM pairing_codes WHERE owner_id = ?", owner);
    for (const std::string table : {"tokens", "login_codes"})
      sql.execute("DELETE FROM " + table + " WHERE device_id = ?", id);
    record(sql, owner, id, "revoked");
    revocations_.announce(sql, id.str());
  });
}

}  // namespace roost::identity
