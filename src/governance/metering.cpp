#include "governance/metering.hpp"

#include "base/log.hpp"
#include "session/news.hpp"

namespace roost::governance {
namespace {

using machine::State;
using store::Transaction;

// In ticks of a second. A crash loses at most so much of what is running, and of what sleeps.
constexpr std::int64_t writing_interval = 10;
constexpr std::int64_t sleepers_interval = 600;

Bytes stored_in_rows(Transaction& sql, const UserId& user) {
  auto total = sql.query_one(
                      "SELECT CAST((SELECT COALESCE(SUM(output_bytes), 0) FROM sessions WHERE owner_id = ?)"
                      " + (SELECT COALESCE(SUM(size), 0) FROM files WHERE owner_id = ?)"
                      " + (SELECT COALESCE(SUM(size), 0) FROM volumes WHERE owner_id = ?) AS BIGINT)",
                      user, user, user)
                   ->get<Bytes>(0);
  for (const auto& row : sql.query("SELECT fields FROM checkpoints WHERE owner_id = ? AND holder <> ''", user))
    total += row.get<machine::Checkpoint>(0).size;
  return total;
}

}  // namespace

Task<> Metering::open() {
  std::map<MachineId, SessionId> sessions;
  for (const auto& row : co_await services_.database.read([](Transaction& sql) {
         return sql.query("SELECT machine_id, id FROM sessions WHERE machine_id IS NOT NULL");
       }))
    sessions[row.get<MachineId>(0)] = row.get<SessionId>(1);
  for (const auto& [id, machine] : services_.machines.all()) {
    if (!tracks_.contains(id))
      update(machine->record(), sessions.contains(id) ? std::optional(sessions[id]) : std::nullopt);
  }
}

void Metering::settle(Track& track) {
  const auto time = Clock::now();
  const auto elapsed = time - std::exchange(track.since, time);
  if (track.footprint.cpus > 0 || track.footprint.disk > Bytes{})
    services_.resources.add_time(track.payer, track.footprint, elapsed);
}

void Metering::remeasure(Track& track) {
  const auto found = services_.machines.all().find(track.payer.machine.value());
  const auto size = found != services_.machines.all().end() ? found->second->stored_size() : Bytes{};
  accounts_[track.payer.owner].machines += size - std::exchange(track.footprint.disk, size);
}

void Metering::update(const machine::Record& machine, std::optional<SessionId> session) {
  auto& track = tracks_[machine.id];
  settle(track);
  running_.erase(machine.id);
  const auto found = services_.machines.all().find(machine.id);
  // One that has never run has saved nothing by sleeping.
  if (machine.state == State::removed || machine.generation == 0 || found == services_.machines.all().end()) {
    accounts_[machine.owner].machines += Bytes{} - track.footprint.disk;
    tracks_.erase(machine.id);
    return;
  }
  const bool is_running = machine.state == State::running;
  const bool is_frozen = machine.state == State::paused && !found->second->info().capabilities.frees_ram_when_paused;
  track.payer = {machine.owner, machine.id, std::move(session)};
  track.footprint = {machine.spec.cpus, machine.spec.ram, track.footprint.disk, is_running, is_running || is_frozen};
  remeasure(track);
  if (is_running) running_.insert(machine.id);
}

void Metering::note_state(Transaction& sql, const machine::Record& machine) {
  sql.after_commit([this, machine, session = session::session_of(sql, machine.id)] { update(machine, session); });
}

void Metering::note_traffic(const UserId& owner, const identity::AuditEntry& entry) {
  if (entry.sent + entry.received == Bytes{} || owner == identity::installation()) return;
  const auto track = entry.machine ? tracks_.find(*entry.machine) : tracks_.end();
  services_.resources.add_traffic(track != tracks_.end() ? track->second.payer : usage::Payer{owner}, entry.sent,
                                  entry.received);
}

Bytes Metering::disk_of(const UserId& user) const {
  const auto found = accounts_.find(user);
  return found != accounts_.end() ? found->second.machines + found->second.stores.footprint.disk : Bytes{};
}

Task<> Metering::measure_stores(UserId user, Duration age) {
  if (const auto last = accounts_[user].measured_at; last && Clock::now() - *last < age) co_return;
  accounts_[user].measured_at = Clock::now();
  auto size = co_await services_.database.read([&](Transaction& sql) { return stored_in_rows(sql, user); });
  size += co_await offload([&] { return services_.memory.vaults.size_of(user); });
  auto& stores = accounts_[user].stores;
  settle(stores);
  stores.payer = {user};
  stores.footprint.disk = size;
}

Task<> Metering::flush(std::optional<UserId> user) {
  for (auto& [id, track] : tracks_) {
    if (user.value_or(track.payer.owner) == track.payer.owner) settle(track);
  }
  for (auto& [id, account] : accounts_) {
    if (user.value_or(id) == id) settle(account.stores);
  }
  co_await services_.resources.flush();
}

Task<> Metering::tick(std::int64_t count) {
  for (const auto& id : running_) {
    settle(tracks_.at(id));
    remeasure(tracks_.at(id));
  }
  if (count % sleepers_interval == 0) {
    const auto ids = co_await services_.column<UserId>("SELECT id FROM users WHERE is_leaving = 0");
    const std::set users(ids.begin(), ids.end());
    std::erase_if(accounts_,
                  [&](const auto& one) { return !users.contains(one.first) && one.second.machines == Bytes{}; });
    for (const auto& user : users) co_await measure_stores(user, 1h);
    if (count > 0) co_await flush();
  } else if (count % writing_interval == 0) {
    co_await services_.resources.flush();
  }
}

Task<> Metering::run() {
  for (std::int64_t count = 0;; ++count) {
    try {
      co_await tick(count);
    } catch (const Error& error) {
      log::warn("use waits until it can be recorded: {}", error.what());
    }
    co_await sleep_for(1s);
  }
}

Task<usage::CostReport> Metering::report(UserId asker, usage::CostQuery query) {
  if (query.user) co_await measure_stores(*query.user, 1min);
  co_await flush(query.user);
  co_await services_.ledger.flush();
  co_return co_await services_.database.read([&](Transaction& sql) {
    auto report = usage::report_costs(sql, query);
    for (auto& row : report.items) {
      if (!row.session || row.user != asker) continue;
      if (const auto found = sql.query_one("SELECT title FROM sessions WHERE id = ?", row.session))
        row.title = found->get<std::string>(0);
    }
    return report;
  });
}

}  // namespace roost::governance
