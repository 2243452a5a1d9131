#include "notify/notifier.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "identity/cipher.hpp"

namespace roost::notify {
namespace {

using store::Transaction;

[[noreturn]] void no_such_target(const TargetId& id) {
  fail(ErrorKind::not_found, "there is no target {}; `roost notify ls` lists them", id);
}

Duration wait_after(std::int64_t tries) {
  return 1s * (1 << std::min<std::int64_t>(tries, 10));
}

}  // namespace

store::Schema Notifier::schema() {
  return {"notify", {R"(
    CREATE TABLE notice_targets (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      way TEXT NOT NULL,
      host TEXT NOT NULL,
      device_id TEXT REFERENCES devices (id) ON DELETE CASCADE,
      address_hash TEXT NOT NULL,
      sealed TEXT NOT NULL,
      reaches_private BIGINT NOT NULL,
      problem TEXT,
      created_at BIGINT NOT NULL);
    CREATE TABLE notices (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL,
      target_id TEXT NOT NULL REFERENCES notice_targets (id) ON DELETE CASCADE,
      session_id TEXT,
      approval_id TEXT,
      seq BIGINT NOT NULL,
      notice TEXT NOT NULL,
      tries BIGINT NOT NULL DEFAULT 0,
      due_at BIGINT NOT NULL,
      created_at BIGINT NOT NULL);
  )"}};
}

Notifier::Notifier(store::Database& database, const identity::Secrets& secrets, std::string app_url,
                   Duration presence_lease, Courier courier)
    : database_(database),
      sealing_key_(secrets.derive("notice targets")),
      sender_{KeyPair(secrets.derive("vapid")), std::move(app_url)},
      presence_(presence_lease),
      courier_(std::move(courier)) {}

std::string Notifier::public_key() const {
  return to_base64url(sender_.key.public_key());
}

Task<TargetInfo> Notifier::add(identity::Caller caller, TargetRequest request) {
  const auto url = http::parse_url(compose(request, {}, sender_).url).value();
  const TargetInfo info{.id = TargetId::generate(),
                        .way = request.way,
                        .host = url.authority,
                        .device = caller.device,
                        .created_at = now()};
  const auto hash = to_hex(hmac_sha256(sealing_key_, request.url));
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM notice_targets WHERE owner_id = ? AND (address_hash = ? OR (device_id = ? AND way = ?))",
                caller.user, hash, request.way == Way::push ? info.device : std::nullopt, Way::push);
    sql.execute(
        "INSERT INTO notice_targets (id, owner_id, way, host, device_id, address_hash, sealed, reaches_private,"
        " created_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        info.id, caller.user, info.way, info.host, info.device, hash,
        identity::encrypt(sealing_key_, encode(request), caller.user.str()),
        caller.role == identity::Role::administrator, info.created_at);
  });
  co_return info;
}

Task<std::vector<TargetInfo>> Notifier::list(UserId owner) const {
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<TargetInfo> targets;
    for (const auto& row : sql.query(
             "SELECT id, way, host, device_id, problem, created_at FROM notice_targets WHERE owner_id = ?", owner)) {
      auto& one = targets.emplace_back();
      row.read(one.id, one.way, one.host, one.device, one.problem, one.created_at);
    }
    return targets;
  });
}

Task<> Notifier::remove(UserId owner, TargetId id) {
  co_await database_.write([&](Transaction& sql) {
    if (sql.execute("DELETE FROM notice_targets WHERE id = ? AND owner_id = ?", id, owner) == 0) no_such_target(id);
  });
}

Task<> Notifier::test(UserId owner, TargetId id) {
  const auto targets = co_await list(owner);
  if (std::ranges::find(targets, id, &TargetInfo::id) == targets.end()) no_such_target(id);
  if (const auto failure = co_await send(id, {"Roost", "Notifications work."})) {
    throw Error(ErrorKind::unavailable, failure->reason);
  }
}

void Notifier::announce(Transaction& sql, const UserId& owner, Notice notice) {
  // A push holds less than 4 KiB.
  notice.title = printable(notice.title, 150);
  notice.text = printable(trim(notice.text), 500);
  for (const auto& target : sql.query("SELECT id FROM notice_targets WHERE owner_id = ?", owner)) {
    sql.execute(
        "INSERT INTO notices (id, owner_id, target_id, session_id, approval_id, seq, notice, due_at, created_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        random_name(20), owner, target.get<TargetId>(0), notice.session, notice.approval, notice.seq, notice, now(),
        now());
    sql.after_commit([this] { rounds_.nudge(); });
  }
}

void Notifier::retract(Transaction& sql, const ApprovalId& approval) {
  sql.execute("DELETE FROM notices WHERE approval_id = ?", approval);
}

Task<Duration> Notifier::note(SessionId session, Sighting sighting) {
  if (sighting.viewer.size() > 100) fail(ErrorKind::invalid, "viewer can have up to 100 bytes");
  if (sighting.looking) presence_.look(session, sighting.viewer);
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM notices WHERE session_id = ? AND approval_id IS NULL AND seq <= ?", session,
                sighting.seen);
  });
  if (!sighting.looking) {
    presence_.leave(session, sighting.viewer);
    rounds_.nudge();
  }
  co_return presence_.lease();
}

Task<> Notifier::run() {
  Scope deliveries;
  co_await finally(rounds_.run("notifications", [&] { return dispatch(deliveries); }), deliveries.close());
}

/// Starts what is due, and gives the time when more will be.
Task<Time> Notifier::dispatch(Scope& deliveries) {
  // A delivery that ends during the read may have removed a row that the read still gives.
  auto taken = busy_;
  const auto rows = co_await database_.read([](Transaction& sql) {
    return sql.query("SELECT id, target_id, notice, tries, due_at FROM notices ORDER BY created_at, seq");
  });
  auto next = now() + 24h;
  for (const auto& row : rows) {
    const auto target = row.get<TargetId>(1);
    if (taken.contains(target)) continue;
    const auto notice = row.get<Notice>(2);
    const auto held = notice.session ? presence_.watched_until(*notice.session) : std::nullopt;
    if (const auto due = std::max(row.get<Time>(4), held.value_or(Time())); due > now()) {
      next = std::min(next, due);
      continue;
    }
    taken.insert(target);
    busy_.insert(target);
    deliveries.spawn(deliver(row.get<std::string>(0), target, notice, row.get<std::int64_t>(3)));
  }
  co_return next;
}

Task<> Notifier::deliver(std::string id, TargetId target, Notice notice, std::int64_t tries) {
  bool is_recorded = false;
  try {
    const auto failure = co_await send(target, notice);
    co_await database_.write([&](Transaction& sql) {
      sql.execute("UPDATE notices SET tries = tries + 1, due_at = ? WHERE id = ?", now() + wait_after(tries), id);
      sql.execute("DELETE FROM notices WHERE id = ? AND created_at < ?", id,
                  failure && !failure->is_final ? now() - 24h : Time::max());
    });
    is_recorded = true;
  } catch (const Error& error) {
    log::warn("a notification to {} is not recorded: {}", target, error.what());
  }
  // It will be sent again, and that must not become a flood.
  if (!is_recorded) co_await sleep_for(5min);
  busy_.erase(target);
  rounds_.nudge();
}

Task<std::optional<Notifier::Failure>> Notifier::send(TargetId target, Notice notice) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT owner_id, sealed, reaches_private, host, way FROM notice_targets WHERE id = ?",
                         target);
  });
  if (!row) co_return Failure{"the target was removed", true};
  const auto owner = row->get<UserId>(0);
  std::optional<Failure> failure;
  int status = 0;
  try {
    const auto address = identity::decrypt(sealing_key_, row->get<std::string>(1), owner.str());
    if (!address) fail(ErrorKind::forbidden, "it was stored under another secret.key; add it again");
    status = co_await courier_(owner, row->get<bool>(2), compose(decode<TargetRequest>(*address), notice, sender_));
    if (status / 100 != 2) {
      failure = {fmt::format("{} answered {} {}", row->get<std::string>(3), status, http::reason_phrase(status)),
                 status < 500 && status != 408 && status != 429};
    }
  } catch (const Error& error) {
    failure = {error.what(), error.kind() == ErrorKind::forbidden};
  }
  const bool is_unsubscribed = row->get<Way>(4) == Way::push && (status == 404 || status == 410);
  co_await database_.write([&](Transaction& sql) {
    sql.execute("UPDATE notice_targets SET problem = ? WHERE id = ?",
                failure ? std::optional(failure->reason) : std::nullopt, target);
    if (is_unsubscribed) sql.execute("DELETE FROM notice_targets WHERE id = ?", target);
  });
  co_return failure;
}

}  // namespace roost::notify
