#include "session/event_log.hpp"

#include "base/digest.hpp"

namespace roost::session {
namespace {

constexpr std::size_t largest_inline_output = 8 << 10;
constexpr Bytes page_size = mebibytes(1);

struct StoredEvent {
  EventHead head;
  std::string fields;
};

/// `text` is always valid. Where that took replacing bytes, `data` has the exact ones.
void add_output(JsonObject& fields, std::string_view bytes) {
  if (is_utf8(bytes)) {
    fields["text"] = bytes;
  } else {
    fields["text"] = to_utf8(bytes);
    fields["data"] = to_base64(bytes);
  }
}

std::string folder_of(const SessionId& session) {
  return "sessions/" + session.str();
}

/// The sizes come first, so that a page of large events is never loaded only to be cut.
std::pair<std::vector<StoredEvent>, bool> select(store::Transaction& sql, const SessionId& session,
                                                 const EventRange& range) {
  if (!sql.query_one("SELECT 1 FROM sessions WHERE id = ? AND removed = 0", session)) {
    fail(ErrorKind::not_found, "session {} was removed", session);
  }
  const auto sizes = sql.query(
      range.before
          ? "SELECT seq, size FROM events WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq DESC LIMIT ?"
          : "SELECT seq, size FROM events WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq LIMIT ?",
      session, range.after, range.before.value_or(std::numeric_limits<Seq>::max()), range.limit + 1);
  std::int64_t count = 0;
  for (Bytes total; count < std::min(range.limit, std::ssize(sizes)) && total < page_size; ++count) {
    total += sizes[count].get<Bytes>(1);
  }
  if (count == 0) return {};

  const auto [first, last] = std::minmax({sizes[0].get<Seq>(0), sizes[count - 1].get<Seq>(0)});
  std::vector<StoredEvent> events;
  for (const auto& row : sql.query("SELECT seq, time, turn, type, fields FROM events"
                                   " WHERE session_id = ? AND seq BETWEEN ? AND ? ORDER BY seq",
                                   session, first, last)) {
    auto& [head, fields] = events.emplace_back();
    row.read(head.seq, head.time, head.turn, head.type, fields);
  }
  return {std::move(events), count < std::ssize(sizes)};
}

bool is_milestone(std::string_view type) {
  return type == "message" || type == "turn.finished" || type == "machine.state" || type == "session.changed";
}

}  // namespace

void EventLog::Watch::advance() {
  ++version;
  changed.notify();
}

Task<> EventLog::Watch::until_past(std::int64_t known) {
  while (version == known) co_await changed.wait();
}

Seq EventLog::append(store::Transaction& sql, const SessionId& session, std::optional<TurnNumber> turn,
                     const NewEvent& event) {
  const auto time = now();
  const auto row = sql.query_one(
      "UPDATE sessions SET last_seq = last_seq + 1, updated_at = ? WHERE id = ? RETURNING last_seq, owner_id", time,
      session);
  if (!row) fail(ErrorKind::not_found, "session {} was removed", session);

  const auto seq = row->get<Seq>(0);
  const auto fields = json_text(event.fields);
  sql.execute("INSERT INTO events (session_id, seq, owner_id, time, turn, type, size, fields) VALUES (?,?,?,?,?,?,?,?)",
              session, seq, row->get<UserId>(1), time, turn, event.type, std::ssize(fields) + event.blob_size.count,
              fields);
  for (const auto& observer : observers_) observer(sql, session, {seq, time, turn, event.type}, event.fields);
  sql.after_commit([this, session, owner = row->get<UserId>(1), is_milestone = is_milestone(event.type)] {
    nudge(session);
    if (is_milestone) note_milestone(owner);
  });
  return seq;
}

Task<NewEvent> EventLog::make_output(SessionId session, std::string name, bool is_error, std::string_view bytes) const {
  JsonObject fields{{"stream", is_error ? "stderr" : "stdout"}};
  if (bytes.size() <= largest_inline_output) {
    add_output(fields, bytes);
    co_return NewEvent{"output", std::move(fields)};
  }
  fields["blob"] = name;
  co_await objects_.put(folder_of(session) + "/" + name, bytes);
  co_return NewEvent{"output", std::move(fields), Bytes{std::ssize(bytes)}};
}

Task<EventPage> EventLog::read(SessionId session, EventRange range) const {
  const auto stored = co_await database_.read([&](store::Transaction& sql) { return select(sql, session, range); });
  EventPage page{.has_more = stored.second};
  for (const auto& event : stored.first) {
    auto json = to_json(event.head);
    auto fields = parse_json(event.fields);
    for (auto& field : fields.as_object()) {
      if (event.head.type == "output" && field.key() == "blob") {
        const auto key = folder_of(session) + "/" + from_json<std::string>(field.value());
        add_output(json.as_object(), co_await objects_.get(key));
      } else {
        json.as_object()[field.key()] = std::move(field.value());
      }
    }
    page.events.push_back({event.head.seq, std::move(json)});
  }
  co_return page;
}

Task<std::vector<Event>> EventLog::outline(SessionId session) const {
  // The list of types is spelled out, since only then can the partial index serve.
  const auto rows = co_await database_.read([&](store::Transaction& sql) {
    return sql.query(
        "SELECT MAX(seq) AS seq FROM events WHERE session_id = ? AND type IN ('plan', 'commands') GROUP BY type"
        " UNION SELECT seq FROM turns WHERE session_id = ? AND status IS NULL ORDER BY seq LIMIT 100",
        session, session);
  });
  std::vector<Event> events;
  events.reserve(rows.size());
  for (const auto& row : rows) {
    events.push_back((co_await read(session, {.after = row.get<Seq>(0) - 1, .limit = 1})).events.at(0));
  }
  co_return events;
}

std::shared_ptr<EventLog::Watch> EventLog::watch_on(const std::string& id) {
  if (auto existing = watches_[id].lock()) return existing;
  std::shared_ptr<Watch> made(new Watch, [this, id](Watch* last) {
    watches_.erase(id);
    delete last;
  });
  watches_[id] = made;
  return made;
}

void EventLog::advance(const std::string& id) {
  const auto found = watches_.find(id);
  if (const auto watch = found == watches_.end() ? nullptr : found->second.lock()) watch->advance();
}

Task<> EventLog::remove_blobs(SessionId session) const {
  return objects_.remove_all(folder_of(session));
}

}  // namespace roost::session
