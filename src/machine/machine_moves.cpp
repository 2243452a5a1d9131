// How a machine's disk goes to the object store, and from there to a host.
//
// The row says where the disk is. It changes only once the new place has all, and the old place is cleared after it. So
// a crash at any step leaves the disk whole in one place, and perhaps a folder that no row speaks for.

#include "base/log.hpp"
#include "machine/machine.hpp"

namespace roost::machine {
namespace {

/// A pause costs a VM its connections, so a turn gets this long to end.
constexpr Duration pause_grace = 10s;

}  // namespace

Task<> Machine::clear_folder(Host& host) const {
  return host.call_unless_lost(order::Erase{{record_.id.str()}});
}

Task<> Machine::clear_off(Host& former) {
  const auto turn = co_await transitions_.lock();
  if (record_.worker != former.name()) co_await uncancellable(clear_folder(former));
}

// Copying

bool Machine::needs_copy() const {
  const bool is_at_rest = record_.state == State::paused || record_.state == State::stopped;
  return is_at_rest && !record_.worker.empty() && record_.has_own_disk() && !record_.is_copied() &&
         host().standing() < Standing::silent;
}

Task<> Machine::copy_out() {
  if (record_.is_copied()) co_return;
  const auto turn = co_await copying_.lock();
  auto copy = co_await services_.archives.save(host(), record_.owner, record_.id.str());
  copy.generation = record_.generation;
  copy.time = record_.changed_at;
  crash_point("archive.sent");
  const auto note = [&]() -> Task<> {
    auto next = record_;
    next.copy = copy;
    co_await save(next, false);
    if (std::exchange(record_.copy, copy)) services_.background.spawn(trim_copy(shared_from_this()));
  };
  co_await uncancellable(note());
}

Task<> Machine::trim_copy(std::shared_ptr<Machine> self) {
  const auto turn = co_await self->copying_.lock();
  try {
    if (self->record_.state != State::removed) co_await self->services_.archives.trim(self->record_.copy.value());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the trim after the next copy takes these too
  }
}

Task<> Machine::copy_soon(std::shared_ptr<Machine> self) {
  co_await self->keep_copy();
}

Task<> Machine::until_claimed() {
  while (claims_ == 0) co_await race(changed_.wait(), sleep_for(100ms));
}

Task<> Machine::keep_copy() {
  const auto turn = co_await transitions_.lock();
  try {
    if (abandoned_ || claims_ > 0 || !needs_copy()) co_return;
    co_await uncancellable(notice_loss());
    co_await race(copy_out(), until_claimed());
    is_copy_failing_ = false;
  } catch (const Error& error) {
    if (!std::exchange(is_copy_failing_, true))
      log::warn("the disk of machine {} is copied later: {}", record_.id, error.what());
  }
}

// Archiving

Task<> Machine::archive(std::string reason) {
  if (record_.state == State::archived) co_return;
  if (!record_.has_own_disk()) fail(ErrorKind::conflict, "machine {} has not run, so it has no disk yet", record_.id);
  if (co_await services_.hooks.rescue_memory(shared_from_this()))
    co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  co_await uncancellable(shut_down(reason));
  if (record_.state != State::stopped || !record_.has_own_disk()) co_return;
  co_await copy_out();
  co_await uncancellable(put_away(std::move(reason)));
}

Task<> Machine::archive_if_unused(std::string reason) {
  const auto refuse = [&] { fail(ErrorKind::busy, "it is not archived, since its /memory cannot be saved now"); };
  if (is_held()) co_return;
  if (!co_await services_.hooks.rescue_memory(shared_from_this())) refuse();
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto generation = record_.generation;
  const auto turn = co_await transitions_.lock();
  co_await uncancellable(notice_loss());
  if (is_held() || record_.generation != generation) co_return;
  co_await uncancellable(shut_down(reason));
  if (record_.state != State::stopped || !record_.has_own_disk()) co_return;
  if (may_have_memory() && !co_await services_.hooks.is_memory_saved(record_)) refuse();
  co_await race(copy_out(), until_claimed());
  if (claims_ == 0 && record_.is_copied()) co_await uncancellable(put_away(std::move(reason)));
}

/// Whether its memory is saved is known only now that it has stopped. The time of its last change stays, since
/// retention goes by that.
Task<> Machine::put_away(std::string reason) {
  co_await hand_over_memory(reason, co_await services_.hooks.is_memory_saved(record_));
  auto& former = host();
  auto next = record_;
  next.state = State::archived;
  next.reason = std::move(reason);
  next.worker.clear();
  co_await save(next, true);
  record_ = std::move(next);
  crash_point("archive.recorded");
  co_await clear_folder(former);
}

// Moving

/// A worker can also come back with an empty disk.
Task<bool> Machine::has_lost_its_disk() {
  if (host().is_local() || !record_.has_own_disk()) co_return false;
  if (host().is_lost()) co_return true;
  co_return !size_of(Part::disk) && !(co_await host().call(order::Measure{{record_.id.str()}})).size_of(Part::disk);
}

Task<> Machine::fall_back() {
  auto next = record_;
  const auto as_of = next.copy ? next.copy->time : next.created_at;
  next.reason = fmt::format("its disk was lost with the worker {}", next.worker);
  next.state = next.copy ? State::archived : State::stopped;
  next.changed_at = now();
  next.boot.reset();
  next.worker.clear();
  if (next.copy) next.copy->generation = next.generation;
  if (!next.copy) next.generation = 0;
  if (!next.copy && next.outfit.project) next.source = (co_await services_.hooks.find_source(next)).id;
  co_await services_.database.write([&](store::Transaction& sql) {
    update_record(sql, next);
    services_.hooks.on_recovery(sql, record_, as_of, record_.is_copied());
  });
  log::warn("machine {}: {}, so it goes on as of {}", next.id, next.reason, to_string(as_of));
  last_end_ = next.reason;
  record_ = std::move(next);
}

/// A turn waits for the object store or a worker as it does for room.
Task<> Machine::arrive() {
  try {
    co_await move_to(*waking_on_);
  } catch (const Error& error) {
    if (is_lack_of_room(error)) throw;
    fail(ErrorKind::busy, "the disk of machine {} cannot be fetched: {}", record_.id, error.what());
  }
}

/// The disk goes by way of the object store, and its memory and a paused machine's snapshot go directly.
Task<> Machine::move_to(Host& target) {
  auto& former = host();
  const auto id = record_.id.str();
  const bool has_files = record_.has_own_disk() && record_.state != State::archived;
  if (has_files && former.is_local() && !size_of(Part::disk))
    fail(ErrorKind::unavailable, "the disk of machine {} is in the home of another server, which must lead once", id);
  if (record_.state == State::paused) {
    const auto flaw = has_snapshots() ? co_await snapshot_flaw() : "a container cannot move";
    if (flaw) co_await end("its paused processes were lost, because " + *flaw);
  }
  if (has_files) co_await copy_out();

  co_await target.call(order::Erase{{id}});
  if (record_.has_own_disk()) co_await services_.archives.load(target, id, record_.copy.value());
  if (has_files) co_await services_.hosts.carry(former, target, id, Part::memory);
  if (record_.state == State::paused) {
    co_await target.provide(record_.drives());
    for (const auto part : {Part::ram, Part::state}) co_await services_.hosts.carry(former, target, id, part);
    co_await target.call(order::Seal{{record_}});
  }
  crash_point("move.arrived");

  auto next = record_;
  next.worker = target.name();
  if (next.state == State::archived) next.state = State::stopped;
  co_await save(next, false);
  record_ = std::move(next);
  if (&former != &target) co_await clear_folder(former);
}

Task<> Machine::evacuate(Duration waited, Duration drain_time) {
  const auto must_leave = [this] { return host().standing() == Standing::draining; };
  const std::string reason = "its worker was drained";
  if (must_leave() && takes_ram()) {
    // To move a container is to end its processes.
    const bool is_late = waited >= (has_snapshots() ? pause_grace : drain_time);
    if (is_held() && !is_late) co_return;
    co_await (is_late && !has_snapshots() ? stop(reason) : sleep(SleepCause::drain));
  }
  if (!must_leave()) co_return;
  const bool has_refuge = services_.hosts.refuge(*this) != nullptr;
  // To archive is cheaper than to move, but it drops the files in /memory that git ignores.
  if (record_.state == State::stopped && record_.has_own_disk() &&
      (!has_refuge || record_.spec.memory != MemoryAccess::read_write))
    co_return co_await archive_if_unused(reason);
  if (record_.state == State::paused && !has_refuge && waited >= drain_time)
    co_return co_await archive_if_unused(reason);

  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  if (takes_ram() || record_.state == State::removed || !must_leave()) co_return;
  auto* target = record_.has_own_disk() ? services_.hosts.refuge(*this) : &services_.hosts.local();
  if (target != nullptr) co_await uncancellable(move_to(*target));
}

}  // namespace roost::machine
