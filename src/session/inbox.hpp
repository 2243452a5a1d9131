#pragma once

#include "session/attachments.hpp"
#include "session/event_log.hpp"

namespace roost::session {

struct NewMessage {
  std::string text;
  std::vector<FileId> files;
  std::optional<std::string> source;  ///< The schedule or webhook that sent it.
  bool is_from_roost = false;

  std::string hash() const;
};

/// The fields of the `message` event that began a turn.
struct Message {
  std::string role;
  std::string text;
  std::vector<Attachment> files;
  std::optional<std::string> source;
};
BOOST_DESCRIBE_STRUCT(Message, (), (role, text, files, source))

struct Receipt {
  Seq seq = 0;
  TurnNumber turn = 0;
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (seq, turn))

/// A request that is repeated with the same key gets the first one's reply, and has no further effect.
using IdempotencyKey = std::optional<std::string>;

/// Throws `conflict` unless the first column of `earlier` is this request's hash.
void require_same_request(const store::Row& earlier, const std::string& hash);

std::optional<Receipt> find_receipt(store::Transaction& sql, const SessionId& id, const IdempotencyKey& key,
                                    const NewMessage& message);

/// Logs the message, and makes it the session's next turn. Nothing if the session was removed.
std::optional<Receipt> enqueue(EventLog& log, store::Transaction& sql, const SessionId& id, const NewMessage& message,
                               const IdempotencyKey& key);

}  // namespace roost::session
