#include "agent/hosted/journal.hpp"

namespace roost::agent {

using store::Transaction;

Task<> Journal::load(store::Database& database) {
  const auto& session = turn_.session().id;
  messages = co_await database.read([&](Transaction& sql) {
    std::vector<model::Message> stored;
    for (const auto& row : sql.query("SELECT message FROM steps WHERE session_id = ? ORDER BY number", session)) {
      stored.push_back(row.get<model::Message>(0));
    }
    return stored;
  });
  stored_messages_ = messages.size();
  if (!turn_.state().is_null()) standing = from_json<Standing>(turn_.state());
}

Task<> Journal::flush() {
  // Pieces of a reply go on arriving meanwhile, and would be joined to an entry that is being stored.
  std::ranges::move(std::exchange(entries, {}), std::back_inserter(sealed_entries_));
  const auto& session = turn_.session();
  const auto first = stored_messages_;
  std::vector<std::string> texts;
  for (const auto& message : std::span(messages).subspan(first)) texts.push_back(encode(message));

  co_await turn_.commit(sealed_entries_, to_json(standing), [&, works = works_](Transaction& sql) {
    if (first == 0) sql.execute("DELETE FROM steps WHERE session_id = ?", session.id);
    for (std::size_t at = 0; at < texts.size(); ++at) {
      sql.execute("INSERT INTO steps (session_id, number, owner_id, message) VALUES (?, ?, ?, ?)", session.id,
                  first + at, session.owner, texts[at]);
    }
    for (const auto& work : works) work(sql);
    sql.after_commit([&] {
      stored_messages_ = first + texts.size();
      sealed_entries_.clear();
      works_.clear();
    });
  });
}

}  // namespace roost::agent
