// How a machine is paused, stopped and removed.

#include "base/log.hpp"
#include "machine/sleep_reasons.hpp"
#include "machine/trim.hpp"

namespace roost::machine {

std::string explain(SleepCause cause) {
  switch (cause) {
    case SleepCause::request: return "it was asked to pause";
    case SleepCause::idle: return "it was idle";
    case SleepCause::host_ram: return "it was idle, and the host was short of RAM";
    case SleepCause::host_disk: return "the host's disk is nearly full";
    case SleepCause::quota: return "it was idle, and its owner's quota was needed for another";
    case SleepCause::budget: return "its owner's budget was reached";
    case SleepCause::drain: return "its worker is being drained";
    case SleepCause::server_down: return "the server was shut down";
  }
  return {};
}

Task<> Machine::sleep(SleepCause cause) {
  const bool yields_ram = cause == SleepCause::host_ram || cause == SleepCause::quota;
  // For the other causes, someone waits for the room, or pays for the time.
  if (cause == SleepCause::request || cause == SleepCause::idle || cause == SleepCause::server_down ||
      cause == SleepCause::drain) {
    const auto used = last_used_;
    co_await services_.hooks.before_sleep(shared_from_this());
    if (const auto running = link(); running && backend().runs_in_ram_file() && cause != SleepCause::server_down) {
      co_await trim_ram(running->guest, host(), record_.id, cause == SleepCause::idle);
    }
    if (cause == SleepCause::idle && last_used_ != used) co_return;
  }
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  const bool would_end_work = cause == SleepCause::drain && !has_snapshots();
  if (is_held() && (cause == SleepCause::idle || yields_ram || would_end_work)) co_return;
  if (cause == SleepCause::request) paused_on_request_ = true;

  const bool must_free_ram = yields_ram || cause == SleepCause::server_down || cause == SleepCause::drain;
  if (must_free_ram && !has_snapshots()) {
    co_await uncancellable(shut_down(explain(cause)));
  } else if (record_.state == State::running) {
    co_await uncancellable(pause(explain(cause)));
  }
}

Task<> Machine::pause(std::string reason) {
  std::string failure;
  try {
    auto marked = record_;
    marked.pausing = true;
    co_await save(marked, false);
  } catch (const Error& error) {
    // On a full disk, pausing matters more than the note that explains a crash in the middle of it.
    log::warn("machine {}: {}", record_.id, error.what());
  }
  try {
    // The snapshot may be lost, or outdated by an upgrade, so the disk must be whole without it.
    co_await within(sync_patience, "writing its disk", guest_->call(wire::Quiesce{}));
    crash_point("pause.quiesced");
    co_await services_.hooks.at_rest(record_, *guest_);
    if (has_snapshots()) {
      co_await host().call(order::Save{{record_}});
      crash_point("pause.saved");
      co_await host().call(order::Seal{{record_}});
      crash_point("pause.sealed");
    }
    co_await disconnect();
    co_await record_rest(State::paused, reason);
    co_return;
  } catch (const Error& error) {
    failure = error.what();
  }
  co_await end("it could not be paused: " + failure);
}

Task<> Machine::stop(std::string reason) {
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  co_await uncancellable(shut_down(std::move(reason)));
}

Task<> Machine::give_up_memory(std::string reason, bool is_saved) {
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  co_await uncancellable(shut_down(reason));
  co_await uncancellable(hand_over_memory(std::move(reason), is_saved));
}

Task<> Machine::hand_over_memory(std::string reason, bool is_saved) {
  const auto id = record_.id.str();
  const auto& local = services_.hosts.local();
  const auto& take = services_.hooks.take_memory;
  if (host().is_local()) co_return co_await take(record_, local.crew()->path_of(id, Part::memory), is_saved, reason);
  const auto scratch = local.scratch();
  const auto disk = scratch.path() / "memory";
  if (!is_saved && !host().is_lost()) co_await host().fetch(id, Part::memory, disk, Host::Original::kept);
  co_await take(record_, disk, is_saved, reason);
  co_await host().call_unless_lost(order::RemoveParts{{id}, {Part::memory}});
}

Task<> Machine::stop_if_paused(std::string reason) {
  const auto turn = co_await take_turn();
  if (record_.state == State::paused && !is_held()) co_await uncancellable(end(std::move(reason)));
}

/// A paused machine is not woken for this: its disk was made whole when it paused.
Task<> Machine::shut_down(std::string reason) {
  if (record_.state != State::running && record_.state != State::paused) co_return;
  try {
    if (guest_) co_await within(sync_patience, "shutting down", guest_->call(wire::Shutdown{}));
    if (guest_) co_await services_.hooks.at_rest(record_, *guest_);
  } catch (const Error& error) {
    log::warn("machine {} did not shut down in order: {}", record_.id, error.what());
  }
  co_await end(std::move(reason));
}

/// Whatever state it is in, only the disk remains.
Task<> Machine::end(std::string reason) {
  co_await disconnect();
  co_await host().call_unless_lost(order::End{{record_}});
  record_.boot.reset();
  last_end_ = reason;
  co_await record_rest(State::stopped, std::move(reason));
}

Task<> Machine::remove(std::string reason) {
  if (record_.state != State::removed) co_await services_.hooks.before_removal(shared_from_this());
  const auto turn = co_await take_turn();
  if (record_.state != State::removed) co_await uncancellable(erase(std::move(reason)));
}

/// The row goes last, so a crash leaves no files that nobody knows of.
Task<> Machine::erase(std::string reason) {
  record_.boot.reset();
  last_end_ = reason;
  if (record_.state != State::removed) co_await record_rest(State::removed, std::move(reason));
  crash_point("remove.recorded");
  co_await disconnect();
  co_await host().call_unless_lost(order::Erase{{record_.id.str()}, record_.backend});
  co_await copying_.lock();
  co_await services_.database.write([&](store::Transaction& sql) {
    delete_record(sql, record_);
    Archives::release(sql, record_.id.str());
    Checkpoints::release_all(sql, record_.id.str());
    const auto source = record_.source ? Checkpoints::find(sql, *record_.source) : std::nullopt;
    if (source && source->holder == for_one_start) Checkpoints::release(sql, source->id);
  });
  co_await services_.checkpoints.sweep();
}

Task<> Machine::disconnect() {
  load_.reset();
  busy_ = false;
  if (const auto guest = std::exchange(guest_, nullptr)) co_await guest->close();
}

/// The machine is at rest whether or not the row can be written; a later server finds that out from its files.
Task<> Machine::record_rest(State state, std::string reason) {
  auto next = record_;
  next.state = state;
  next.reason = std::move(reason);
  next.changed_at = now();
  next.pausing = false;
  try {
    co_await save(next, true);
  } catch (const Error& error) {
    log::warn("machine {}: {}", record_.id, error.what());
  }
  record_ = std::move(next);
  changed_.notify();
  if (needs_copy()) services_.background.spawn(copy_soon(shared_from_this()));
}

}  // namespace roost::machine
