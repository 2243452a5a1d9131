#include "notify/callbacks.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "identity/audit.hpp"
#include "identity/cipher.hpp"

namespace roost::notify {
namespace {

using store::Transaction;

const std::vector<std::string> all_types{"message",           "notification",  "turn.finished", "approval.requested",
                                         "approval.resolved", "budget.warning"};
constexpr int most_callbacks = 10;
constexpr int most_at_once = 8;
constexpr Duration persistence = 72h;

/// With jitter, so that a backend which comes back is not met by all at once.
Duration wait_after(std::int64_t tries) {
  const auto wait = std::min<Duration>(1s * (1 << std::min<std::int64_t>(tries, 12)), 1h);
  return wait + wait * static_cast<unsigned char>(random_bytes(1)[0]) / 1024;
}

Post signed_post(std::string url, const std::string& key, const std::string& id, std::string body) {
  const auto time = std::to_string((now() - Time()) / 1s);
  Post post{std::move(url)};
  auto& headers = post.request.headers;
  headers.add("Content-Type", "application/json");
  headers.add("webhook-id", id);
  headers.add("webhook-timestamp", time);
  headers.add("webhook-signature", "v1," + to_base64(hmac_sha256(key, fmt::format("{}.{}.{}", id, time, body))));
  post.request.body = std::move(body);
  return post;
}

void record(Transaction& sql, const UserId& owner, const CallbackId& id, const char* decision,
            const std::string& host) {
  identity::AuditLog::append(
      sql, owner, {.type = "policy", .decision = decision, .rule = fmt::format("the callback {} to {}", id, host)});
}

}  // namespace

store::Schema Callbacks::schema() {
  return {"callbacks", {R"(
    CREATE TABLE callbacks (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      host TEXT NOT NULL,
      sealed TEXT NOT NULL,
      types TEXT NOT NULL,
      reaches_private BIGINT NOT NULL,
      last_number BIGINT NOT NULL DEFAULT 0,
      dropped BIGINT NOT NULL DEFAULT 0,
      problem TEXT,
      is_disabled BIGINT NOT NULL DEFAULT 0,
      created_at BIGINT NOT NULL);
    CREATE INDEX callbacks_by_owner ON callbacks (owner_id);

    -- The owner is whom it is about. Only the first of theirs for each callback has a `due_at`.
    CREATE TABLE deliveries (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      callback_id TEXT NOT NULL REFERENCES callbacks (id) ON DELETE CASCADE,
      number BIGINT NOT NULL,
      body TEXT NOT NULL,
      tries BIGINT NOT NULL DEFAULT 0,
      due_at BIGINT,
      created_at BIGINT NOT NULL);
    CREATE INDEX deliveries_in_order ON deliveries (callback_id, owner_id, number);
    CREATE INDEX deliveries_by_time ON deliveries (due_at) WHERE due_at IS NOT NULL;
  )"}};
}

Callbacks::Callbacks(store::Database& database, const identity::Secrets& secrets, Courier courier)
    : database_(database), secrets_(secrets), sealing_key_(secrets.derive("callbacks")), courier_(std::move(courier)) {}

std::string Callbacks::secret_of(const CallbackId& id) const {
  return "whsec_" + to_base64(secrets_.derive("callback " + id.str()));
}

Task<CallbackInfo> Callbacks::add(identity::Caller caller, CallbackRequest request) {
  // An administrator has vouched for a service, whose backend is often on the same network.
  const bool is_trusted = caller.role == identity::Role::administrator || caller.is_service;
  const auto url = http::parse_url(request.url);
  if (!url || !url->user.empty()) fail(ErrorKind::invalid, "url must look like https://example.com/path");
  if (!url->tls && !is_trusted) fail(ErrorKind::invalid, "only an administrator or a service may use plain HTTP");
  for (const auto& type : request.types) {
    if (std::ranges::count(all_types, type) == 0)
      fail(ErrorKind::invalid, "'{}' is not one of {}", printable(type, 40), join(all_types, ", "));
  }
  const CallbackInfo info{CallbackId::generate(),
                          url->authority,
                          request.types.empty() ? all_types : request.types,
                          0,
                          0,
                          {},
                          false,
                          now()};
  co_await database_.write([&](Transaction& sql) {
    if (sql.query_one("SELECT COUNT(*) FROM callbacks WHERE owner_id = ?", caller.user)->get<int>(0) >= most_callbacks)
      fail(ErrorKind::conflict, "a user can have up to {} callbacks; `roost callback rm` removes one", most_callbacks);
    sql.execute(
        "INSERT INTO callbacks (id, owner_id, host, sealed, types, reaches_private, created_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        info.id, caller.user, info.host, identity::encrypt(sealing_key_, request.url, caller.user.str()), info.types,
        is_trusted, info.created_at);
    record(sql, caller.user, info.id, "added", info.host);
  });
  co_return info;
}

Task<std::vector<CallbackInfo>> Callbacks::list(UserId owner) const {
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<CallbackInfo> all;
    for (const auto& row : sql.query(
             "SELECT id, host, types, (SELECT COUNT(*) FROM deliveries WHERE callback_id = callbacks.id), dropped,"
             " problem, is_disabled, created_at FROM callbacks WHERE owner_id = ?",
             owner)) {
      auto& one = all.emplace_back();
      row.read(one.id, one.host, one.types, one.waiting, one.dropped, one.problem, one.is_disabled, one.created_at);
    }
    return all;
  });
}

Task<> Callbacks::remove(UserId owner, CallbackId id) {
  co_await database_.write([&](Transaction& sql) {
    const auto row = sql.query_one("DELETE FROM callbacks WHERE id = ? AND owner_id = ? RETURNING host", id, owner);
    if (!row) fail(ErrorKind::not_found, "there is no callback {}; `roost callback ls` lists them", id);
    record(sql, owner, id, "removed", row->get<std::string>(0));
  });
}

void Callbacks::announce(Transaction& sql, const UserId& user, const std::string& type, JsonObject data,
                         const std::optional<UserId>& recipient) {
  const auto who = sql.query_one("SELECT service_id, outside_id FROM users WHERE id = ? AND is_leaving = 0", user);
  if (!who) return;
  data["user"] = user.str();
  data["outside_id"] = to_json(who->get<std::optional<std::string>>(1));
  for (const auto& row : sql.query("SELECT id, types FROM callbacks WHERE owner_id IN (?, ?) AND is_disabled = 0", user,
                                   recipient ? recipient : who->get<std::optional<UserId>>(0))) {
    if (std::ranges::count(row.get<std::vector<std::string>>(1), type) == 0) continue;
    const auto callback = row.get<CallbackId>(0);
    const auto number = sql.query_one(
        "UPDATE callbacks SET last_number = last_number + 1 WHERE id = ? RETURNING last_number", callback);
    const bool is_first =
        !sql.query_one("SELECT 1 FROM deliveries WHERE callback_id = ? AND owner_id = ? LIMIT 1", callback, user);
    const JsonObject body{{"type", type}, {"timestamp", to_string(now())}, {"data", data}};
    sql.execute(
        "INSERT INTO deliveries (id, owner_id, callback_id, number, body, due_at, created_at) VALUES (?, ?, ?, ?, ?, "
        "?, ?)",
        "msg_" + random_name(26), user, callback, number->get<std::int64_t>(0), json_text(body),
        is_first ? std::optional(now()) : std::nullopt, now());
    sql.after_commit([this] { rounds_.nudge(); });
  }
}

Task<> Callbacks::run() {
  Scope deliveries;
  co_await finally(rounds_.run("callbacks", [&] { return dispatch(deliveries); }), deliveries.close());
}

/// Starts what is due, and gives the time when more will be.
Task<Time> Callbacks::dispatch(Scope& deliveries) {
  const auto rows = co_await database_.read([](Transaction& sql) {
    return sql.query(
        "SELECT callback_id, owner_id, id, due_at FROM deliveries WHERE due_at IS NOT NULL ORDER BY due_at");
  });
  auto next = now() + 24h;
  for (const auto& row : rows) {
    if (row.get<Time>(3) > now()) {
      next = row.get<Time>(3);
      break;
    }
    const Queue queue(row.get<CallbackId>(0), row.get<UserId>(1));
    if (std::ranges::count(busy_, queue.first, &Queue::first) < most_at_once && busy_.insert(queue).second)
      deliveries.spawn(deliver(queue, row.get<std::string>(2)));
  }
  co_return next;
}

Task<> Callbacks::deliver(Queue queue, std::string id) {
  bool is_recorded = false;
  try {
    co_await attempt(queue.first, std::move(id));
    is_recorded = true;
  } catch (const Error& error) {
    log::warn("a delivery to {} is not recorded: {}", queue.first, error.what());
  }
  // It will be sent again, and that must not become a flood.
  if (!is_recorded) co_await sleep_for(30s);
  busy_.erase(queue);
  rounds_.nudge();
}

Task<> Callbacks::attempt(CallbackId callback, std::string id) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one(
        "SELECT callbacks.owner_id, sealed, reaches_private, host, deliveries.owner_id, body, tries, "
        "deliveries.created_at"
        " FROM deliveries JOIN callbacks ON callbacks.id = callback_id WHERE deliveries.id = ? AND due_at <= ?",
        id, now());
  });
  if (!row) co_return;
  const auto owner = row->get<UserId>(0);
  std::optional<std::string> problem;
  int status = 0;
  try {
    const auto url = identity::decrypt(sealing_key_, row->get<std::string>(1), owner.str());
    if (!url) fail(ErrorKind::forbidden, "it was stored under another secret.key; add it again");
    const auto post = signed_post(*url, secrets_.derive("callback " + callback.str()), id, row->get<std::string>(5));
    status = co_await courier_(owner, row->get<bool>(2), post);
    if (status / 100 != 2) problem = fmt::format("{} answered {}", row->get<std::string>(3), status);
  } catch (const Error& error) {
    problem = error.what();
  }
  crash_point("callback.sent");

  const bool gives_up = problem && row->get<Time>(7) < now() - persistence;
  co_await database_.write([&](Transaction& sql) {
    sql.execute("UPDATE callbacks SET problem = ?, dropped = dropped + ?, is_disabled = is_disabled | ? WHERE id = ?",
                problem, gives_up, status == 410, callback);
    if (status == 410) {
      sql.execute("DELETE FROM deliveries WHERE callback_id = ?", callback);
    } else if (problem && !gives_up) {
      sql.execute("UPDATE deliveries SET tries = tries + 1, due_at = ? WHERE id = ?",
                  now() + wait_after(row->get<std::int64_t>(6)), id);
    } else {
      sql.execute("DELETE FROM deliveries WHERE id = ?", id);
      sql.execute(
          "UPDATE deliveries SET due_at = ? WHERE id ="
          " (SELECT id FROM deliveries WHERE callback_id = ? AND owner_id = ? ORDER BY number LIMIT 1)",
          now(), callback, row->get<UserId>(4));
    }
  });
}

}  // namespace roost::notify
