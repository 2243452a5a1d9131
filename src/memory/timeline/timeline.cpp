#include "memory/timeline/timeline.hpp"

#include <boost/system/system_error.hpp>

#include "base/log.hpp"
#include "memory/timeline/condenser.hpp"

namespace roost::memory {
namespace {

using store::Transaction;
using timeline::DatedMessage;
using timeline::FinishedTurn;
using timeline::Settings;

constexpr std::size_t most_messages = 1000;
constexpr Duration condensing_interval = 5min;
constexpr Duration retry_delay = 10s;

Settings stored_settings(Transaction& sql, const UserId& owner) {
  const auto row = sql.query_one("SELECT settings FROM timeline_settings WHERE owner_id = ?", owner);
  return row ? row->get<Settings>(0) : Settings();
}

void erase_repeats(Transaction& sql, const UserId& owner, std::vector<DatedMessage>& messages) {
  std::set<std::string> keys;
  std::erase_if(messages, [&](const DatedMessage& message) {
    return !keys.insert(message.key()).second ||
           sql.query_one("SELECT 1 FROM timeline_receipts WHERE owner_id = ? AND hash = ?", owner, message.key());
  });
}

/// A page is there already if a crash came between its commit and the database's.
void add_missing(const Snapshot& snapshot, const timeline::Page& page, Edits& edits) {
  if (!snapshot.id_of(page.path)) edits[page.path] = page.text;
}

}  // namespace

struct Timeline::Desk {
  Desk(store::Database& database, Vault& vault) : catalog(database, vault) {}

  timeline::Catalog catalog;
  Mutex adding;
  Mutex condensing;
};

store::Schema Timeline::schema() {
  return {"timeline", {R"(
    CREATE TABLE timeline_settings (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      settings TEXT NOT NULL);

    -- Those that have yet to reach the vault.
    CREATE TABLE timeline_turns (
      session_id TEXT NOT NULL,
      number BIGINT NOT NULL,
      owner_id TEXT NOT NULL,
      time BIGINT NOT NULL,
      turn TEXT NOT NULL,
      PRIMARY KEY (session_id, number));

    -- One for each message ever taken. The hash is of its source and its id.
    CREATE TABLE timeline_receipts (
      owner_id TEXT NOT NULL,
      hash TEXT NOT NULL,
      PRIMARY KEY (owner_id, hash));

    CREATE TABLE timeline_cards (
      owner_id TEXT NOT NULL,
      path TEXT NOT NULL,
      card TEXT NOT NULL,
      PRIMARY KEY (owner_id, path));
  )"}};
}

Timeline::Timeline(const Parts& parts) : parts_(parts) {}

Timeline::~Timeline() = default;

Timeline::Desk& Timeline::desk_of(const UserId& owner) {
  auto& desk = desks_[owner];
  if (!desk) desk = std::make_unique<Desk>(parts_.database, parts_.vaults.of(owner).vault);
  return *desk;
}

Task<Settings> Timeline::settings(UserId owner) const {
  co_return co_await parts_.database.read(
      [&](Transaction& sql) { return stored_settings(sql, owner).with_defaults(); });
}

Task<Settings> Timeline::change_settings(UserId owner, Settings change) {
  if (change.model && change.model != "default" && change.model != "none")
    co_await parts_.models.choose(owner, change.model, {model::Api::anthropic, model::Api::openai});
  // In another zone, a turn that a crash left half moved would get a second path.
  if (change.time_zone) co_await flush(owner);
  co_return co_await parts_.database.write([&](Transaction& sql) {
    auto stored = stored_settings(sql, owner);
    stored.apply(change);
    sql.execute(
        "INSERT INTO timeline_settings (owner_id, settings) VALUES (?, ?)"
        " ON CONFLICT (owner_id) DO UPDATE SET settings = excluded.settings",
        owner, stored);
    return stored.with_defaults();
  });
}

void Timeline::record(Transaction& sql, const UserId& owner, const FinishedTurn& turn) {
  sql.execute("INSERT INTO timeline_turns (session_id, number, owner_id, time, turn) VALUES (?, ?, ?, ?, ?)",
              turn.session, turn.number, owner, turn.time, turn);
  sql.after_commit([this] {
    has_turns_ = true;
    recorded_.notify();
  });
}

Task<> Timeline::write_turn(Vault& vault, FinishedTurn turn, const std::string& zone) {
  const auto held = co_await vault.lease();
  if (turn.asked_at <= vault.standing().erased_at) {
    turn.message = "[Left out, since something was forgotten during this turn]";
    turn.reply.clear();
  }
  const auto secrets = vault.secrets();
  const Authorship authorship{turn.agent, timeline::turn_subject + std::to_string(turn.number), turn.session};
  try {
    co_await vault.write(authorship, [&](const Snapshot& snapshot) {
      Edits edits;
      add_missing(snapshot, timeline::page_of(turn, zone, secrets), edits);
      return edits;
    });
  } catch (const Error& error) {
    // Waiting would not help, and would hold up the `forget` that could make room.
    if (error.kind() != ErrorKind::too_large && error.kind() != ErrorKind::conflict) throw;
    log::warn("turn {} of {} is left out of the timeline: {}", turn.number, turn.session, error.what());
  }
}

Task<> Timeline::flush(UserId owner) {
  const auto guard = co_await desk_of(owner).adding.lock();
  const auto rows = co_await parts_.database.read([&](Transaction& sql) {
    return sql.query("SELECT turn FROM timeline_turns WHERE owner_id = ? ORDER BY time, number", owner);
  });
  if (rows.empty()) co_return;
  const auto zone = (co_await settings(owner)).zone();
  for (const auto& row : rows) {
    const auto turn = row.get<FinishedTurn>(0);
    crash_point("timeline.turn_read");
    co_await write_turn(parts_.vaults.of(owner).vault, turn, zone);
    crash_point("timeline.turn_written");
    co_await parts_.database.write([&](Transaction& sql) {
      sql.execute("DELETE FROM timeline_turns WHERE session_id = ? AND number = ?", turn.session, turn.number);
    });
  }
}

Task<Ingested> Timeline::ingest(UserId owner, std::vector<DatedMessage> messages) {
  if (messages.size() > most_messages) fail(ErrorKind::too_large, "send up to {} messages at once", most_messages);
  const auto count = std::ssize(messages);
  const auto guard = co_await desk_of(owner).adding.lock();
  const auto zone = (co_await settings(owner)).zone();
  co_await parts_.database.read([&](Transaction& sql) { erase_repeats(sql, owner, messages); });

  auto& vault = parts_.vaults.of(owner).vault;
  const auto secrets = vault.secrets();
  const auto add = [&]() -> Task<> {
    const auto time = std::min(now(), std::ranges::max_element(messages, {}, &DatedMessage::time)->time);
    co_await vault.write({timeline::own_author, "Take in messages", {}, time}, [&](const Snapshot& snapshot) {
      Edits edits;
      for (const auto& message : messages) {
        for (const auto& page : timeline::pages_of(message, zone, secrets)) add_missing(snapshot, page, edits);
      }
      return edits;
    });
    crash_point("timeline.messages_written");
    co_await parts_.database.write([&](Transaction& sql) {
      for (const auto& message : messages)
        sql.execute("INSERT INTO timeline_receipts (owner_id, hash) VALUES (?, ?)", owner, message.key());
    });
  };
  if (!messages.empty()) co_await uncancellable(add());
  co_return Ingested{std::ssize(messages), count - std::ssize(messages)};
}

Task<Condensed> Timeline::condense(UserId owner, Time time) {
  co_await flush(owner);
  co_return co_await condense(owner, time, false);
}

Task<Condensed> Timeline::condense(UserId owner, Time time, bool is_unasked) {
  auto& desk = desk_of(owner);
  auto& vault = parts_.vaults.of(owner).vault;
  const auto guard = co_await desk.condensing.lock();
  timeline::Condenser::Run run{co_await settings(owner), time, is_unasked};
  const auto& wanted = run.settings.model;
  for (const auto& model : co_await parts_.models.list(owner)) {
    if (!run.scribe && wanted != "none" && model.api != model::Api::gemini &&
        (wanted == "default" || wanted == model.name))
      run.scribe.emplace(parts_.client, owner, model, vault.secrets());
  }
  const bool lacks_model = !run.scribe && wanted != "none" && wanted != "default";
  timeline::Condenser condenser(vault, desk.catalog, std::move(run));
  auto result = co_await condenser.run();
  if (lacks_model && result.written > 0) result.model_error = "the model that was set for the timeline is gone";
  co_return result;
}

/// Returns whether all went well. One user's trouble does not hold up the others.
Task<bool> Timeline::for_owners(const char* query, std::function<Task<>(UserId)> work) {
  bool is_well = true;
  const auto attempt = [&](Task<> task) -> Task<> {
    try {
      co_await std::move(task);
    } catch (const std::exception& error) {
      const auto* system = dynamic_cast<const boost::system::system_error*>(&error);
      if (system != nullptr && system->code() == boost::system::errc::operation_canceled) throw;
      log::warn("the timeline is behind: {}", error.what());
      is_well = false;
    }
  };
  const auto for_each = [&]() -> Task<> {
    for (const auto& row : co_await parts_.database.read([&](Transaction& sql) { return sql.query(query); }))
      co_await attempt(work(row.get<UserId>(0)));
  };
  co_await attempt(for_each());
  co_return is_well;
}

Task<> Timeline::keep_flushing() {
  while (true) {
    while (!has_turns_) co_await recorded_.wait();
    has_turns_ = false;
    if (co_await for_owners("SELECT DISTINCT owner_id FROM timeline_turns", std::bind_front(&Timeline::flush, this)))
      continue;
    has_turns_ = true;
    co_await sleep_for(retry_delay);
  }
}

Task<> Timeline::keep_condensing() {
  const auto condense_for = [this](UserId owner) -> Task<> {
    const auto result = co_await condense(owner, now(), true);
    if (result.model_error) log::warn("the timeline was condensed by extraction: {}", *result.model_error);
  };
  while (true) {
    co_await for_owners("SELECT owner_id FROM vaults", condense_for);
    co_await sleep_for(condensing_interval);
  }
}

Task<> Timeline::run() {
  return both(keep_flushing(), keep_condensing());
}

}  // namespace roost::memory
