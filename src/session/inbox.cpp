#include "session/inbox.hpp"

#include "base/digest.hpp"

namespace roost::session {

std::string NewMessage::hash() const {
  return files.empty() ? sha256(text) : sha256(sha256(text) + encode(files));
}

void require_same_request(const store::Row& earlier, const std::string& hash) {
  if (earlier.get<std::string>(0) == hash) return;
  fail(ErrorKind::conflict, "that Idempotency-Key was already used for another request; use a new key");
}

std::optional<Receipt> find_receipt(store::Transaction& sql, const SessionId& id, const IdempotencyKey& key,
                                    const NewMessage& message) {
  const auto row = sql.query_one(
      "SELECT request_hash, seq, number FROM turns WHERE session_id = ? AND idempotency_key = ?", id, key);
  if (!row) return std::nullopt;
  require_same_request(*row, message.hash());
  return Receipt{row->get<Seq>(1), row->get<TurnNumber>(2)};
}

std::optional<Receipt> enqueue(EventLog& log, store::Transaction& sql, const SessionId& id, const NewMessage& message,
                               const IdempotencyKey& key) {
  const auto row = sql.query_one(
      "UPDATE sessions SET last_turn = last_turn + 1, title = CASE WHEN last_turn = 0 THEN ? ELSE title END"
      " WHERE id = ? AND removed = 0 RETURNING last_turn, owner_id",
      printable(trim(message.text), 80), id);
  if (!row) return std::nullopt;

  JsonObject fields{{"role", message.is_from_roost ? "system" : "user"}, {"text", to_json(message.text)}};
  if (!message.files.empty()) fields["files"] = to_json(Attachments::send(sql, id, message.files));
  if (message.source) fields["source"] = *message.source;
  if (key && !message.source) fields["key"] = *key;
  Receipt receipt{.turn = row->get<TurnNumber>(0)};
  receipt.seq = log.append(sql, id, receipt.turn, {"message", fields});
  sql.execute(
      "INSERT INTO turns (session_id, number, owner_id, seq, idempotency_key, request_hash) VALUES (?, ?, ?, ?, ?, ?)",
      id, receipt.turn, row->get<UserId>(1), receipt.seq, key, message.hash());
  return receipt;
}

}  // namespace roost::session
