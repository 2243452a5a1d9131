#include "identity/audit.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"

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

}  // namespace

AuditLog::Draft::Draft(AuditLog& log, UserId user, AuditEntry entry)
    : log_(log), pending_(log.drafts_.insert(log.drafts_.end(), {std::move(user), std::move(entry)})) {
  log_.has_work_.notify();
}

void AuditLog::Draft::finish() {
  if (pending_ == log_.drafts_.end()) return;
  if (!pending_->entry.decision.empty()) log_.queue_.push_back(std::move(*pending_));
  log_.drafts_.erase(std::exchange(pending_, log_.drafts_.end()));
}

void AuditLog::Draft::discard() {
  // What was recorded as open must be recorded as ended.
  if (pending_ != log_.drafts_.end() && !pending_->is_announced) pending_->entry.decision.clear();
  finish();
}

store::Schema AuditLog::schema() {
  return {"audit", {R"(
    CREATE TABLE audit (
      owner_id TEXT NOT NULL REFERENCES users (id),
      seq BIGINT NOT NULL,
      type TEXT NOT NULL,
      machine_id TEXT,
      record TEXT NOT NULL,
      hash TEXT NOT NULL,
      PRIMARY KEY (owner_id, seq));
  )"}};
}

void AuditLog::append(Transaction& sql, const UserId& user, const AuditEntry& entry) {
  auto head = head_of(sql, user);
  extend(sql, head, user, entry);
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
  AuditCheck check;
  // A page at a time, so that others get to read in between.
  const auto check_page = [&](Transaction& sql) {
    const auto rows = sql.query(
        "SELECT record, hash, seq, type, machine_id FROM audit WHERE owner_id = ? AND seq > ? ORDER BY seq LIMIT 1000",
        user, check.records);
    for (const auto& row : rows) {
      check.intact = follows(check, row);
      if (!check.intact) return false;
      check = {true, check.records + 1, row.get<std::string>(1)};
    }
    return !rows.empty();
  };
  while (co_await database_.read(check_page)) {
  }
  co_return check;
}

}  // namespace roost::identity
