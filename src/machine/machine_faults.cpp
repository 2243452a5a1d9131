// How a machine is watched, and how its record is put right after a fault.

#include "base/log.hpp"
#include "machine/machine.hpp"
#include "machine/startup.hpp"

namespace roost::machine {

Task<> Machine::recover() {
  const auto turn = co_await take_turn();
  try {
    if (!abandoned_) co_await uncancellable(notice_loss());
  } catch (const Error& error) {
    log::warn("machine {} is put in order at its next use: {}", record_.id, error.what());
  }
}

/// Brings the record in line with what really runs, before anything is decided from it.
Task<> Machine::notice_loss() {
  if (abandoned_) fail(ErrorKind::disconnected, "the server is shutting down");
  if (!recovered_) co_await reconcile("its process ended while no server was running");
  recovered_ = true;
  if (record_.state == State::running && !guest_) co_await end("an earlier attempt to stop it failed midway");
  if (!guest_ || !guest_->failure()) co_return;
  const auto failure = *guest_->failure();
  if (!host().is_local() && failure.kind() == ErrorKind::disconnected) {
    // It may be only the way there that broke, or the worker that was restarted.
    recovered_ = false;
    co_await disconnect();
    co_await reconcile("its process ended unexpectedly");
    recovered_ = true;
    co_return;
  }
  const auto words = co_await host().call(order::ReadConsole{{record_.id.str()}});
  log::warn("machine {} was lost{}", record_.id, words);
  co_await end(failure.kind() == ErrorKind::disconnected
                   ? "its process ended unexpectedly"
                   : fmt::format("it broke the channel's protocol: {}", failure.what()));
}

Task<> Machine::reconcile(std::string_view loss) {
  if (record_.state == State::removed) co_return co_await erase(record_.reason);
  // For an archiving and a start that were interrupted.
  if (record_.state == State::archived) co_return co_await clear_folder(host());
  if (record_.state == State::stopped) co_return co_await host().call_unless_lost(order::End{{record_}, false});

  bool alive = false;
  try {
    alive = (co_await host().call(order::Measure{{record_.id.str()}})).is_alive;
  } catch (const Error&) {
    if (!host().is_lost()) throw;
  }
  if (host().is_lost()) {
    if (takes_ram()) co_await end(fmt::format("its worker {} was lost", record_.worker));
    co_return;
  }
  if (record_.state == State::running && alive && !record_.pausing) {
    std::string failure;
    try {
      co_return co_await run_with(co_await reach(host(), record_, 60s), record_);
    } catch (const Error& error) {
      failure = error.what();
    }
    co_return co_await end(
        (host().is_local() ? "the restarted server could not adopt it: " : "it could not be reached again: ") +
        failure);
  }

  if (has_snapshots()) co_await host().call(order::Destroy{{record_}});
  std::optional<std::string> flaw;
  try {
    flaw = co_await snapshot_flaw();
  } catch (const Error& error) {
    // Its VMM is not installed. A paused machine can wait for that, or be stopped and start on another.
    if (error.kind() != ErrorKind::unavailable) throw;
    if (record_.state != State::paused) flaw = error.what();
  }
  if (record_.state == State::paused) {
    if (flaw) co_await end("its paused processes were lost, because " + *flaw);
  } else if (has_snapshots() && !flaw) {
    co_await record_rest(State::paused, "the server stopped just as it had paused");
  } else {
    co_await end(record_.pausing ? "the server stopped in the middle of pausing it" : std::string(loss));
  }
}

Task<> Machine::abandon() {
  const auto turn = co_await take_turn();
  abandoned_ = true;
  co_await disconnect();
}

Task<> Machine::watch(std::shared_ptr<Machine> self, std::shared_ptr<Guest> guest, BootId boot) {
  auto origin = self->origin_in(boot);
  origin.note_activity = [&] { self->last_used_ = Clock::now(); };
  co_await race(guest->until_closed(),
                race(self->relay_limits(*guest), serve_streams(*guest, origin, self->services_.hooks)));
  co_await self->recover();
}

Task<> Machine::start_up(std::shared_ptr<Machine> self, Access access) {
  self->startup_failure_ = co_await run_startup(*access.guest, self->record_.outfit, self->environment(access.boot));
  if (self->startup_failure_ && self->record_.boot == access.boot && self->record_.state == State::running) {
    self->record_.reason = "it was started, but " + *self->startup_failure_;
  }
  --self->starting_up_;
  self->changed_.notify();
}

Task<> Machine::relay_limits(Guest& guest) {
  try {
    while (true) {
      const auto hit = co_await guest.call(wire::AwaitLimit{});
      const auto record = record_;
      co_await services_.database.write(
          [&](store::Transaction& sql) { services_.hooks.on_limit(sql, record, hit.limit); });
      // A guest must not be able to fill the log with these.
      co_await sleep_for(5s);
    }
  } catch (const Error& error) {
    if (!guest.failure()) log::warn("machine {} no longer reports its limits: {}", record_.id, error.what());
  }
  co_await forever();
}

Task<bool> Machine::sample_load() {
  const auto guest = guest_;
  if (!guest) co_return false;
  const auto load = co_await within(30s, "asking for the machine's load", guest->call(wire::GetLoad{}));
  if (guest != guest_) co_return false;

  const LoadSample sample{Clock::now(),
                          std::chrono::microseconds(std::clamp<std::int64_t>(load.cpu_microseconds, 0, 1LL << 52))};
  const auto earlier = std::exchange(load_, sample);
  if (!earlier) co_return false;
  busy_ = sample.used - earlier->used > (sample.time - earlier->time) / 10;
  if (busy_) last_used_ = sample.time;
  co_return true;
}

}  // namespace roost::machine
