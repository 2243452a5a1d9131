#include "usage/ledger.hpp"

#include <cmath>

#include "base/log.hpp"
#include "identity/users.hpp"

namespace roost::usage {

using store::Transaction;

Reading Ledger::Tally::finish() {
  if (std::exchange(is_finished_, true)) return {};
  auto reading = meter.finish();
  if (guess_) {
    const auto guess = guess_();
    if (!std::exchange(reading.is_reported, true)) static_cast<Tokens&>(reading) = guess;
    reading.priced_like = guess.model;
  }
  reading.model = printable(reading.model.empty() ? model_ : reading.model, 200);
  if (reading.is_reported || !reading.model.empty()) {
    ledger_.queue_.emplace_back(payer_, reading);
    ledger_.has_work_.notify();
  }
  return reading;
}

store::Schema Ledger::schema() {
  return {"usage",
          {R"(
    -- `cost` is in billionths of a US dollar, and null for a call that could not be priced.
    CREATE TABLE model_calls (
      owner_id TEXT NOT NULL REFERENCES users (id),
      time BIGINT NOT NULL,
      session_id TEXT,
      machine_id TEXT,
      model TEXT NOT NULL,
      input BIGINT NOT NULL,
      output BIGINT NOT NULL,
      cache_read BIGINT NOT NULL,
      cache_write BIGINT NOT NULL,
      cost BIGINT);
    CREATE INDEX model_calls_by_age ON model_calls (owner_id, time);

    CREATE TABLE prices (
      model TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      price TEXT NOT NULL);
  )",
           R"(
    UPDATE prices SET owner_id = 'u_r00st0000000';
    CREATE TABLE rates (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      rates TEXT NOT NULL);

    -- `day` counts from 1970, in UTC. `session_id` is empty for what belongs to no session.
    CREATE TABLE resource_use (
      owner_id TEXT NOT NULL REFERENCES users (id),
      day BIGINT NOT NULL,
      session_id TEXT NOT NULL,
      running_ms BIGINT NOT NULL,
      asleep_ms BIGINT NOT NULL,
      cpu_ms BIGINT NOT NULL,
      ram_mib_seconds BIGINT NOT NULL,
      disk_mib_seconds BIGINT NOT NULL,
      sent BIGINT NOT NULL,
      received BIGINT NOT NULL,
      cost BIGINT NOT NULL,
      saved BIGINT NOT NULL,
      PRIMARY KEY (owner_id, day, session_id));

    -- The installation's is the default.
    CREATE TABLE budgets (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      budget TEXT NOT NULL,
      set_by TEXT NOT NULL);

    CREATE TABLE budget_marks (
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      mark TEXT NOT NULL,
      PRIMARY KEY (owner_id, name));
  )"}};
}

Task<> Ledger::admit(Payer payer) {
  if (gate_ == nullptr || !gate_->limits_money(payer.owner)) co_return;
  co_await flush();
  co_await gate_->admit(std::move(payer));
}

std::shared_ptr<void> Ledger::note_call(const MachineId& machine) {
  return {nullptr, [this, place = callers_.insert(machine)](void* /*nothing*/) { callers_.erase(place); }};
}

Task<> Ledger::run() {
  while (true) {
    while (queue_.empty()) co_await has_work_.wait();
    // So that a charge does not take the database from the step that its reply leads to.
    co_await sleep_for(20ms);
    try {
      co_await flush();
      continue;
    } catch (const Error& error) {
      log::warn("usage waits until it can be recorded: {}", error.what());
    }
    co_await sleep_for(5s);
  }
}

Task<> Ledger::flush() {
  const auto turn = co_await flushing_.lock();
  if (queue_.empty()) co_return;
  auto batch = std::exchange(queue_, {});
  const std::shared_ptr<void> put_back(
      nullptr, [&](void* /*nothing*/) { queue_.insert(queue_.begin(), batch.begin(), batch.end()); });
  co_await database_.write([&](Transaction& sql) {
    for (const auto& [payer, reading] : batch) record(sql, payer, reading);
    sql.after_commit([&] { batch.clear(); });
  });
}

store::Work Ledger::hand_over(const SessionId& session) {
  const auto is_its = [&](const auto& charge) {
    return charge.first.session == session && (gate_ == nullptr || !gate_->limits_money(charge.first.owner));
  };
  decltype(queue_) batch;
  std::ranges::copy_if(queue_, std::back_inserter(batch), is_its);
  std::erase_if(queue_, is_its);
  return [this, batch](Transaction& sql) {
    for (const auto& [payer, reading] : batch) record(sql, payer, reading);
  };
}

void Ledger::record(Transaction& sql, const Payer& payer, const Reading& reading) const {
  if (!identity::Users::exists(sql, payer.owner)) return;
  Charge charge{reading, reading.model};
  std::optional<Billionths> billionths;
  if (const auto cost = Prices::cost_of(sql, reading)) {
    billionths = std::llround(std::min(*cost, 1e6) * 1e9);
    charge.cost = in_dollars(*billionths);
    if (gate_ != nullptr) sql.after_commit([this, payer, billionths] { gate_->add_cost(payer.owner, *billionths); });
  }
  sql.execute(
      "INSERT INTO model_calls (owner_id, time, session_id, machine_id, model, input, output, cache_read, cache_write,"
      " cost) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      payer.owner, now(), observer_(sql, payer, charge), payer.machine, charge.model, charge.input, charge.output,
      charge.cache_read, charge.cache_write, billionths);
}

Task<std::vector<Total>> Ledger::totals(UserId owner, std::optional<SessionId> session, Time since) {
  co_await flush();
  const auto rows = co_await database_.read([&](Transaction& sql) {
    return sql.query(
        "SELECT model, COUNT(*), COUNT(*) - COUNT(cost), CAST(SUM(input) AS BIGINT), CAST(SUM(output) AS BIGINT),"
        " CAST(SUM(cache_read) AS BIGINT), CAST(SUM(cache_write) AS BIGINT), CAST(SUM(cost) AS BIGINT)"
        " FROM model_calls WHERE owner_id = ? AND time >= ? AND COALESCE(session_id, '') = COALESCE(?, session_id, '')"
        " GROUP BY model ORDER BY model",
        owner, since, session);
  });
  std::vector<Total> totals;
  for (const auto& row : rows) {
    auto& one = totals.emplace_back();
    std::optional<std::int64_t> billionths;
    row.read(one.model, one.calls, one.unpriced_calls, one.input, one.output, one.cache_read, one.cache_write,
             billionths);
    if (billionths) one.cost = in_dollars(*billionths);
  }
  co_return totals;
}

}  // namespace roost::usage
