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

}  // namespace

store::Schema Devices::schema() {
  return {"devices", {R"(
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
  )"}};
}

Task<Invitation> Devices::invite(UserId owner) {
  const Invitation made{for_reading(random_name(typed_length)), random_name(26), now() + code_lifetime_};
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM pairing_codes WHERE expires_at <= ?", now());
    for (const auto& code : {made.code, made.link_code}) {
      sql.execute("INSERT INTO pairing_codes (hash, owner_id, expires_at) VALUES (?, ?, ?)", sha256(normalize(code)),
                  owner, made.expires_at);
    }
  });
  co_return made;
}

Task<PairedDevice> Devices::pair(std::string code, std::string name) {
  if (name.empty() || name != printable(name, 100)) {
    fail(ErrorKind::invalid, "a device's name is one line of 1 to 100 bytes");
  }
  code = normalize(code);
  auto& tries = tries_.at(code.size() > typed_length ? 1 : 0);
  while (!tries.empty() && Clock::now() - tries.front() > 60s) tries.pop_front();
  if (tries.size() >= tries_a_minute) fail(ErrorKind::busy, "too many wrong codes were tried; wait a minute");
  // Counted first, so that guesses which arrive together are limited too.
  tries.push_back(Clock::now());

  const PairedDevice device{{DeviceId::generate(), name, now(), now()}, random_name(40)};
  co_await database_.write([&](Transaction& sql) {
    const auto row = sql.query_one("DELETE FROM pairing_codes WHERE hash = ? AND expires_at > ? RETURNING owner_id",
                                   sha256(code), now());
    if (!row) fail(ErrorKind::unauthorized, "that code is wrong, used or expired; `roost pair` gives a new one");
    const auto& info = device.info;
    sql.execute("INSERT INTO devices (id, owner_id, name, hash, created_at, seen_at) VALUES (?, ?, ?, ?, ?, ?)",
                info.id, row->get<UserId>(0), name, sha256(device.credential), info.created_at, info.seen_at);
    record(sql, row->get<UserId>(0), info.id, "paired");
  });
  if (!tries.empty()) tries.pop_back();
  co_return device;
}

Task<Caller> Devices::authenticate(std::string credential) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one(
        "SELECT users.id, role, devices.id, seen_at FROM devices JOIN users ON users.id = owner_id WHERE hash = ?",
        sha256(credential));
  });
  if (!row) fail(ErrorKind::unauthorized, "this device is not paired, or was revoked; `roost pair` gives a code");
  const Caller caller{row->get<UserId>(0), row->get<Role>(1), row->get<DeviceId>(2)};
  try {
    if (now() - row->get<Time>(3) > 5min) {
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
    for (const auto& row : sql.query("SELECT id, name, created_at, seen_at FROM devices WHERE owner_id = ?", owner)) {
      auto& device = devices.emplace_back();
      row.read(device.id, device.name, device.created_at, device.seen_at);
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
    record(sql, owner, id, "revoked");
    sql.after_commit([this] {
      ++revocations_;
      revoked_.notify();
    });
  });
}

Task<> Devices::until_revoked(DeviceId id) {
  const auto exists = [&](Transaction& sql) { return sql.query_one("SELECT 1 FROM devices WHERE id = ?", id); };
  for (auto known = revocations_; co_await database_.read(exists); known = revocations_) {
    while (known == revocations_) co_await revoked_.wait();
  }
}

}  // namespace roost::identity
