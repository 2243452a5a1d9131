#include "identity/audit.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "identity/users.hpp"

namespace roost::identity {
namespace {

using store::Transaction;

constexpr std::size_t longest_queue = 4096;
constexpr Duration batch_interval = 100ms;

/// The end of one user's chain.
struct Head {
  std::int64_t seq = 0;
  std::string hash;
};

Head head_of(Transaction& sql, const UserId& user) {
  Head head;
  const auto row = sql.query_one("SELECT seq, hash FROM audit WHERE owner_id = ? ORDER BY seq DESC LIMIT 1", user);
  if (row) row->read(head.seq, head.hash);
  return head;
}

void extend(Transaction& sql, Head& head, const UserId& user, const AuditEntry& entry) {
  auto fields = to_json(AuditRecord{entry, head.seq + 1, user, now()});
  JsonObject kept;
  for (auto& field : fields.as_object()) {
    if (!field.value().is_null() && field.key() != "hash") kept[field.key()] = std::move(field.value());
  }
  const auto text = json_text(kept);
  head = {head.seq + 1, sha256(head.hash + text)};
  sql.execute("INSERT INTO audit (owner_id, seq, type, machine_id, record, hash) VALUES (?, ?, ?, ?, ?, ?)", user,
              head.seq, entry.type, entry.machine, text, head.hash);
}

/// The columns that lists are filtered by must agree with the record too, or it could be hidden from them.
bool follows(const AuditCheck& so_far, const store::Row& row) {
  const auto text = row.get<std::string>(0);
  if (sha256(so_far.hash + text) != row.get<std::string>(1)) return false;
  const auto record = decode<AuditRecord>(text);
  return record.seq == row.get<std::int64_t>(2) && record.type == row.get<std::string>(3) &&
         store::to_value(record.machine) == row.values.at(4);
}

/// Where the chain begins, by its own latest word on that. Whoever cuts off its start without adding such a record
/// leaves a chain that does not begin there.
AuditCheck start_of(Transaction& sql, const UserId& user) {
  const auto row =
      sql.query_one("SELECT record FROM audit WHERE owner_id = ? AND type = 'trim' ORDER BY seq DESC LIMIT 1", user);
  const auto trim = row ? row->get<AuditEntry>(0) : AuditEntry();
  const auto removed = trim.removed_through.value_or(0);
  return {true, removed, trim.removed_hash.value_or(""), removed};
}

/// Returns whether more may be due. A chain that is broken keeps the evidence of that.
bool trim_page(Transaction& sql, const UserId& user, Time time) {
  constexpr std::int64_t page = 5000;
  const auto start = start_of(sql, user);
  auto last = start;
  bool is_worthwhile = false;
  for (const auto& row :
       sql.query("SELECT record, hash, seq, type, machine_id FROM audit WHERE owner_id = ? ORDER BY seq LIMIT ?", user,
                 page)) {
    if (!follows(last, row) || row.get<AuditRecord>(0).time >= time) break;
    last = {true, last.records + 1, row.get<std::string>(1)};
    is_worthwhile = is_worthwhile || row.get<std::string>(3) != "trim";
  }
  if (!is_worthwhile) return false;
  AuditLog::append(sql, user,
                   {.type = "trim",
                    .decision = "removed",
                    .detail = fmt::format("the records up to {} were past their retention", last.records),
                    .removed_through = last.records,
                    .removed_hash = last.hash});
  sql.execute("DELETE FROM audit WHERE owner_id = ? AND seq <= ?", user, last.records);
  return last.records - start.records == page;
}

}  // namespace

AuditLog::Draft::Draft(AuditLog& log, UserId user, AuditEntry entry)
    : log_(log), pending_(log.drafts_.insert(log.drafts_.end(), {std::move(user), std::move(entry)})) {
  log_.has_work_.notify();
}

void AuditLog::Draft::finish() {
  if (pending_ == log_.drafts_.end()) return;
  if (log_.observer_) log_.observer_(pending_->user, pending_->entry);
  if (!pending_->entry.decision.empty()) log_.queue_.push_back(std::move(*pending_));
  log_.drafts_.erase(std::exchange(pending_, log_.drafts_.end()));
}

void AuditLog::Draft::discard() {
  // What was recorded as open must be recorded as ended.
  if (pending_ != log_.drafts_.end() && !pending_->is_announced) pending_->entry.decision.clear();
  finish();
}

store::Schema AuditLog::schema() {
  return {"audit",
          {R"(
    CREATE TABLE audit (
      owner_id TEXT NOT NULL REFERENCES users (id),
      seq BIGINT NOT NULL,
      type TEXT NOT NULL,
      machine_id TEXT,
      record TEXT NOT NULL,
      hash TEXT NOT NULL,
      PRIMARY KEY (owner_id, seq));
  )",
           "CREATE INDEX audit_trims ON audit (owner_id, seq) WHERE type = 'trim';"}};
}

void AuditLog::append(Transaction& sql, const UserId& user, const AuditEntry& entry) {
  auto head = head_of(sql, user);
  extend(sql, head, user, entry);
}

void AuditLog::append_act(Transaction& sql, const UserId& actor, AuditEntry entry) {
  entry.actor = actor;
  append(sql, installation(), entry);
  if (actor != installation() && Users::exists(sql, actor)) append(sql, actor, entry);
}

Task<> AuditLog::record_act(UserId actor, AuditEntry entry) {
  try {
    co_return co_await database_.write([&](Transaction& sql) { append_act(sql, actor, entry); });
  } catch (const Error& error) {
    // The act may be the one that makes room.
    if (error.kind() != ErrorKind::no_space) throw;
  }
  entry.actor = actor;
  for (const auto& user : {installation(), actor}) const Draft queued(*this, user, entry);
}

Task<> AuditLog::run() {
  for (bool is_failing = false;;) {
    while (drafts_.empty() && queue_.empty()) co_await has_work_.wait();
    co_await sleep_for(batch_interval);
    announce_lasting();
    try {
      co_await flush();
      is_failing = false;
    } catch (const Error& error) {
      if (!std::exchange(is_failing, true)) log::warn("the audit log cannot be written: {}", error.what());
    }
  }
}

void AuditLog::announce_lasting() {
  const auto long_ago = now() - 1s;
  for (auto& draft : drafts_) {
    if (draft.is_announced || draft.entry.decision.empty() || draft.entry.began > long_ago) continue;
    draft.is_announced = true;
    queue_.emplace_back(draft).entry.open = true;
  }
}

Task<> AuditLog::flush() {
  const auto turn = co_await flushing_.lock();
  if (queue_.empty()) co_return;
  // A copy, since the queue grows meanwhile, and keeps them if this fails.
  const auto batch = queue_;
  co_await database_.write([&](Transaction& sql) {
    std::map<UserId, Head> heads;
    for (const auto& one : batch) {
      if (!heads.contains(one.user) && !Users::exists(sql, one.user)) continue;
      if (!heads.contains(one.user)) heads[one.user] = head_of(sql, one.user);
      extend(sql, heads[one.user], one.user, one.entry);
    }
    sql.after_commit([&] {
      queue_.erase(queue_.begin(), queue_.begin() + std::ssize(batch));
      flushed_.notify();
    });
  });
}

Task<> AuditLog::until_room() {
  while (queue_.size() >= longest_queue) co_await flushed_.wait();
}

Task<std::vector<AuditRecord>> AuditLog::list(UserId user, AuditQuery query) {
  co_await flush();
  co_return co_await database_.read([&](Transaction& sql) {
    std::vector<AuditRecord> records;
    for (const auto& row :
         sql.query("SELECT record, hash FROM audit WHERE owner_id = ? AND seq < ?"
                   " AND type = COALESCE(?, type)"
                   " AND COALESCE(machine_id, '') = COALESCE(?, machine_id, '') ORDER BY seq DESC LIMIT ?",
                   user, query.before, query.type, query.machine, query.limit)) {
      records.emplace_back(row.get<AuditRecord>(0)).hash = row.get<std::string>(1);
    }
    return records;
  });
}

Task<AuditCheck> AuditLog::verify(UserId user) {
  co_await flush();
  const auto turn = co_await trimming_.lock();
  auto check = co_await database_.read([&](Transaction& sql) { return start_of(sql, user); });
  // A page at a time, so that others get to read in between.
  const auto check_page = [&](Transaction& sql) {
    const auto rows = sql.query(
        "SELECT record, hash, seq, type, machine_id FROM audit WHERE owner_id = ? AND seq > ? ORDER BY seq LIMIT 1000",
        user, check.records);
    for (const auto& row : rows) {
      check.intact = follows(check, row);
      if (!check.intact) return false;
      check = {true, check.records + 1, row.get<std::string>(1), check.removed};
    }
    return !rows.empty();
  };
  while (co_await database_.read(check_page)) {
  }
  co_return check;
}

Task<std::vector<UserId>> AuditLog::owners() const {
  std::vector<UserId> ids;
  for (const auto& row : co_await database_.read([](Transaction& sql) {
         return sql.query(
             "SELECT id FROM users WHERE EXISTS (SELECT 1 FROM audit WHERE owner_id = users.id) ORDER BY created_at");
       })) {
    ids.push_back(row.get<UserId>(0));
  }
  co_return ids;
}

Task<> AuditLog::remove_before(Time time) {
  for (const auto& user : co_await owners()) {
    const auto turn = co_await trimming_.lock();
    while (co_await database_.write([&](Transaction& sql) { return trim_page(sql, user, time); })) {
    }
  }
}

}  // namespace roost::identity
