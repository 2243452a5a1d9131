#include "api/e2b/sandboxes.hpp"

#include <thread>

#include "api/e2b/watcher.hpp"
#include "base/log.hpp"

namespace roost::api::e2b {
namespace {

using store::Transaction;

/// For calls that are under way at a pause.
constexpr Duration grace = 5s;

/// The least that a sandbox runs once traffic has resumed it, as at E2B.
constexpr Duration shortest_auto_resume = 5min;

void require_existing(const Sandbox& sandbox) {
  if (!sandbox.exists()) fail(ErrorKind::not_found, "sandbox {} was killed", sandbox.id);
}

Task<> until_calls_end(Sandbox& sandbox) {
  while (sandbox.calls > 0) co_await sandbox.changed.wait();
}

/// A watcher that fails says so when it is next asked.
Task<> for_each_watcher(const Sandbox& sandbox, std::function<Task<>(Watcher&)> action) {
  for (const auto& [id, watcher] : std::map(sandbox.watchers)) {
    try {
      co_await within(grace, "a watch", action(*watcher));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

Task<> wake_after_restart(Held sandbox) {
  const auto turn = co_await sandbox->turn.lock();
  try {
    if (!sandbox->is_paused() && sandbox->terms.ends_at > now())
      co_await sandbox->machine->use(machine::Patience::none);
  } catch (const Error& error) {
    log::warn("sandbox {} wakes at its next use: {}", sandbox->id, error.what());
  }
}

}  // namespace

store::Schema Sandboxes::schema() {
  return {"sandboxes", {R"(
    CREATE TABLE sandboxes (
      machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL REFERENCES users (id),
      idempotency_key TEXT,
      terms TEXT NOT NULL,
      UNIQUE (owner_id, idempotency_key));
  )"}};
}

Task<> Sandboxes::open() {
  const auto rows = co_await parts_.database.read(
      [](Transaction& sql) { return sql.query("SELECT owner_id, machine_id, terms FROM sandboxes"); });
  for (const auto& row : rows) {
    if (auto machine = parts_.machines.find(row.get<UserId>(0), row.get<MachineId>(1)))
      chores_.spawn(wake_after_restart(add(std::move(machine), row.get<Terms>(2))));
  }
}

Held Sandboxes::add(std::shared_ptr<machine::Machine> machine, Terms terms) {
  auto sandbox = std::make_shared<Sandbox>();
  sandbox->id = sandbox_id(machine->record().id);
  sandbox->terms = std::move(terms);
  sandbox->access_token = to_hex(parts_.secrets.derive("sandbox access " + sandbox->id));
  sandbox->traffic_token = to_hex(parts_.secrets.derive("sandbox traffic " + sandbox->id));
  if (!sandbox->is_paused()) sandbox->hold = machine->hold();
  sandbox->machine = std::move(machine);
  sandboxes_[sandbox->id] = sandbox;
  changed_.notify();
  return sandbox;
}

Task<> Sandboxes::run() {
  const auto close = [this]() -> Task<> {
    co_await chores_.close();
    sandboxes_.clear();
  };
  co_await finally(look_after(), close());
}

Task<> Sandboxes::look_after() {
  for (;; co_await sleep_for(200ms)) {
    while (sandboxes_.empty()) co_await changed_.wait();
    std::erase_if(sandboxes_, [](const auto& entry) {
      if (entry.second->exists()) return false;
      // Its machine may have been removed by other means.
      entry.second->changed.notify();
      return true;
    });
    for (const auto& [id, sandbox] : sandboxes_) {
      const bool is_due = sandbox->terms.deadline().value_or(Time::max()) <= now() || sandbox->is_sample_due();
      if (is_due && !std::exchange(sandbox->has_chore, true)) chores_.spawn(chore(sandbox));
    }
  }
}

Task<> Sandboxes::chore(Held sandbox) {
  const auto& terms = sandbox->terms;
  const auto has_expired = [&] { return sandbox->exists() && terms.deadline().value_or(Time::max()) <= now(); };
  bool has_failed = false;
  try {
    if (has_expired()) {
      const auto turn = co_await sandbox->turn.lock();
      if (has_expired()) {
        const bool is_held = sandbox->machine->waits_for_budget();
        co_await uncancellable((terms.auto_pause || is_held) && !sandbox->is_paused()
                                   ? put_to_sleep(*sandbox, terms.auto_pause_keeps_ram || is_held)
                                   : end(*sandbox, "its time as a sandbox ended"));
      }
    } else {
      co_await sandbox->take_sample();
    }
  } catch (const Error& error) {
    log::warn("sandbox {}: {}", sandbox->id, error.what());
    has_failed = true;
  }
  if (has_failed) co_await sleep_for(5s);
  sandbox->has_chore = false;
}

/// Too many starts at once would make each so slow that it failed.
Task<std::shared_ptr<void>> Sandboxes::turn_to_start() {
  const auto most = std::max(4U, 2 * std::thread::hardware_concurrency());
  for (const auto deadline = Clock::now() + 20s; starting_ >= most; co_await race(changed_.wait(), sleep_for(1s))) {
    if (Clock::now() > deadline) fail(ErrorKind::busy, "too many sandboxes are starting at once; try again");
  }
  ++starting_;
  co_return std::shared_ptr<void>(nullptr, [this](void* /*nothing*/) {
    --starting_;
    changed_.notify();
  });
}

Task<Held> Sandboxes::launch(machine::Record record, Terms terms, std::optional<std::string> key,
                             machine::Machines::Preparation preparation) {
  const auto fence = terms.fence();
  const auto begin = [&] {
    terms.started_at = now();
    terms.ends_at = terms.started_at + terms.timeout;
    terms.paused_at.reset();
  };
  const auto insert = [&](Transaction& sql, const machine::Record& made) {
    sql.execute("INSERT INTO sandboxes (machine_id, owner_id, idempotency_key, terms) VALUES (?, ?, ?, ?)", made.id,
                made.owner, key, terms);
    if (preparation) preparation(sql, made);
    parts_.policies.store_fence(sql, made.owner, made.id, fence);
  };
  const auto turn = co_await turn_to_start();
  begin();
  auto machine = co_await parts_.machines.launch(std::move(record), insert, machine::Patience::none);
  // The time that the start took does not count.
  begin();
  const auto sandbox = add(std::move(machine), terms);
  const auto own_turn = co_await sandbox->turn.lock();
  co_await save(*sandbox, sandbox->terms);
  co_return sandbox;
}

Task<Held> Sandboxes::once(UserId owner, std::string key, std::function<Task<Held>()> make) {
  const std::pair claim(owner, key);
  while (!keys_in_use_.insert(claim).second) co_await changed_.wait();
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) {
    keys_in_use_.erase(claim);
    changed_.notify();
  });
  const auto row = co_await parts_.database.read([&](Transaction& sql) {
    return sql.query_one("SELECT machine_id FROM sandboxes WHERE owner_id = ? AND idempotency_key = ?", owner, key);
  });
  co_return row ? get(owner, sandbox_id(row->get<MachineId>(0))) : co_await make();
}

Held Sandboxes::find(const std::string& id) const {
  const auto found = sandboxes_.find(id);
  return found != sandboxes_.end() && found->second->exists() ? found->second : nullptr;
}

Held Sandboxes::get(const UserId& owner, const std::string& id) const {
  if (auto sandbox = find(id); sandbox && sandbox->owner() == owner) return sandbox;
  fail(ErrorKind::not_found, "there is no sandbox {}; it may have been killed, or have reached its timeout",
       printable(id, 40));
}

std::vector<Held> Sandboxes::all() const {
  std::vector<Held> found;
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox->exists()) found.push_back(sandbox);
  }
  return found;
}

Task<bool> Sandboxes::pause(Held sandbox, bool keeps_ram) {
  const auto turn = co_await sandbox->turn.lock();
  require_existing(*sandbox);
  if (sandbox->is_paused()) co_return false;
  co_await uncancellable(put_to_sleep(*sandbox, keeps_ram));
  co_return true;
}

Task<> Sandboxes::put_to_sleep(Sandbox& sandbox, bool keeps_ram) {
  // The row is first: after a crash, a sandbox that still counted as running would be killed at its timeout.
  auto terms = sandbox.terms;
  terms.paused_at = now();
  terms.ends_at = std::min(terms.ends_at, now());
  terms.paused_with_ram = keeps_ram;
  co_await save(sandbox, terms);
  co_await race(until_calls_end(sandbox), sleep_for(grace));
  co_await for_each_watcher(sandbox, &Watcher::catch_up);
  ++sandbox.run;
  sandbox.changed.notify();
  sandbox.hold.reset();
  sandbox.last_sample.reset();
  co_await (keeps_ram ? sandbox.machine->sleep(machine::SleepCause::request)
                      : sandbox.machine->stop("it was paused as a sandbox, without its RAM"));
}

Task<bool> Sandboxes::resume(Held sandbox, Duration timeout, bool reboots) {
  const auto turn = co_await sandbox->turn.lock();
  require_existing(*sandbox);
  if (sandbox->is_paused()) {
    co_await uncancellable(wake(*sandbox, timeout, reboots));
    co_return true;
  }
  auto terms = sandbox->terms;
  terms.ends_at = now() + timeout;
  if (terms.ends_at > sandbox->terms.ends_at) co_await save(*sandbox, terms);
  co_return false;
}

Task<> Sandboxes::wake(Sandbox& sandbox, Duration timeout, bool reboots) {
  const auto turn = co_await turn_to_start();
  if (reboots) co_await sandbox.machine->stop("it was asked to reboot");
  const auto access = co_await sandbox.machine->use(machine::Patience::none);
  co_await for_each_watcher(sandbox, [&](Watcher& watcher) { return watcher.open(access.guest); });
  auto terms = sandbox.terms;
  terms.paused_at.reset();
  terms.started_at = now();
  terms.ends_at = terms.started_at + timeout;
  co_await save(sandbox, terms);
  sandbox.hold = access.hold;
}

Task<> Sandboxes::kill(Held sandbox, std::string reason) {
  const auto turn = co_await sandbox->turn.lock();
  require_existing(*sandbox);
  co_await uncancellable(end(*sandbox, std::move(reason)));
}

Task<> Sandboxes::end(Sandbox& sandbox, std::string reason) {
  sandbox.is_killed = true;
  sandbox.changed.notify();
  sandbox.hold.reset();
  co_await sandbox.machine->remove(std::move(reason));
}

Task<> Sandboxes::amend(Held sandbox, std::function<void(Terms&)> change) {
  const auto turn = co_await sandbox->turn.lock();
  require_existing(*sandbox);
  auto terms = sandbox->terms;
  change(terms);
  co_await save(*sandbox, std::move(terms));
}

Task<> Sandboxes::save(Sandbox& sandbox, Terms terms) {
  const auto record = sandbox.machine->record();
  const auto fence = terms.fence();
  const bool has_new_fence = encode(fence) != encode(sandbox.terms.fence());
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE sandboxes SET terms = ? WHERE machine_id = ?", terms, record.id);
    if (has_new_fence) parts_.policies.store_fence(sql, record.owner, record.id, fence);
  });
  sandbox.terms = std::move(terms);
}

Task<Visit> Sandboxes::visit(Held sandbox) {
  while (sandbox && sandbox->exists() && sandbox->is_paused()) {
    if (!sandbox->terms.auto_resume || !sandbox->terms.paused_with_ram)
      throw not_running("it is paused; connect to it to resume it");
    co_await resume(sandbox, std::max(sandbox->terms.timeout, shortest_auto_resume));
  }
  if (!sandbox || !sandbox->exists()) throw not_running("it was killed, or has reached its timeout");
  ++sandbox->calls;
  const auto end_call = [sandbox](const void* /*nothing*/) {
    if (--sandbox->calls == 0 && sandbox->is_paused()) sandbox->changed.notify();
  };
  Visit visit{
      sandbox, sandbox->run, {}, {sandbox.get(), end_call}, sandbox->machine->record().outfit.user.value_or("user")};
  const auto enter = [&]() -> Task<> { visit.access = co_await sandbox->machine->use(); };
  co_await race(enter(), visit.until_cut());
  co_return visit;
}

}  // namespace roost::api::e2b
