// How a machine is copied into a checkpoint, and started from one.

#include "base/log.hpp"
#include "machine/machine.hpp"

namespace roost::machine {
namespace {

constexpr std::size_t most_ancestors = 100;

void require_room(const Host& host, const std::string& folder, const std::vector<Part>& parts, Bytes size = {}) {
  for (const auto part : parts) size += host.size_of(folder, part).value_or(Bytes{});
  if (const auto spare = host.capacity().spare_disk(); size > spare && !host.is_lost()) {
    fail(ErrorKind::no_space,
         "the host's disk has {} to spare, and the copy needs {}; remove a machine or a checkpoint",
         to_string(std::max(spare, Bytes{})), to_string(size));
  }
}

std::vector<Part> parts_of_copy(bool with_processes) {
  return with_processes ? std::vector{Part::disk, Part::ram, Part::memory, Part::state} : std::vector{Part::disk};
}

/// Why a machine cannot take up a checkpoint's processes, if it cannot.
std::optional<std::string> misfit(const Checkpoint& checkpoint, bool fits_backend, const Record& machine) {
  if (!fits_backend) return "the VMM, CPU or kernel has changed";
  const auto& mounted = checkpoint.spec.volumes;
  if (std::ranges::mismatch(mounted, machine.spec.volumes).in1 != mounted.end()) return "its volumes are others";
  return std::nullopt;
}

}  // namespace

Task<Checkpoint> Machine::checkpoint(std::string holder, std::string name) {
  co_await services_.hooks.before_storing(record_.owner);
  if (!record_.has_own_disk() || record_.state == State::archived || host().is_lost()) co_await use();
  while (starting_up_ > 0 && backend().info().capabilities.checkpoint_resets_connections) co_await changed_.wait();
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  if (record_.state == State::removed) fail(ErrorKind::gone, "machine {} was removed: {}", record_.id, record_.reason);

  Checkpoint made{{},           record_.owner, std::move(holder), std::move(name), {}, {}, record_.id, record_.backend,
                  record_.spec, record_.base,  record_.outfit};
  if (record_.state == State::archived)
    fail(ErrorKind::conflict, "machine {} was just archived; try again", record_.id);
  made.worker = record_.worker;
  const auto check = [&](store::Transaction& sql, Checkpoint& one) {
    if (services_.hooks.is_memory_stale(sql, one.machine)) one.processes.reset();
  };
  const auto make = [&]() -> Task<> {
    made = co_await services_.checkpoints.add(made, std::bind_front(&Machine::copy_into, this), check);
  };
  co_await uncancellable(make());
  co_return made;
}

Task<> Machine::copy_into(Checkpoint& checkpoint) {
  co_await host().call(order::Measure{{record_.id.str()}});
  const bool is_running = record_.state == State::running;
  bool with_processes = has_snapshots() && record_.boot;
  if (with_processes && !is_running) with_processes = !co_await snapshot_flaw();
  if (with_processes) {
    Processes processes{record_.ancestors, record_.platform, record_.volumes, size_of(Part::memory).has_value()};
    if (processes.boots.size() >= most_ancestors) processes.boots.erase(processes.boots.begin());
    processes.boots.push_back({record_.id, record_.boot.value()});
    checkpoint.processes = std::move(processes);
  }

  auto parts = parts_of_copy(with_processes);
  if (is_running) std::erase(parts, Part::state);
  const bool ram_may_grow = with_processes && is_running && !backend().runs_in_ram_file();
  require_room(host(), record_.id.str(), parts,
               ram_may_grow ? record_.spec.ram - size_of(Part::ram).value_or(Bytes{}) : Bytes{});
  co_await copy_parts(checkpoint.id, parts);
}

Task<Record> Machine::copy_disks(Files target) {
  while (starting_up_ > 0 && backend().info().capabilities.checkpoint_resets_connections) co_await changed_.wait();
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  if (record_.state == State::removed) fail(ErrorKind::gone, "machine {} was removed: {}", record_.id, record_.reason);

  auto record = record_;
  if (const auto id = std::exchange(record.source, std::nullopt)) {
    record.generation = std::max<std::int64_t>(record.generation, 1);
    const auto source = co_await services_.checkpoints.find(*id);
    const auto disk = source ? co_await services_.checkpoints.disk_of(*source, target.folder) : fs::path();
    // A fork's first start moves the disk, and may have been cut short.
    if (fs::exists(disk)) {
      if (disk != target.disk()) co_await offload([&] { copy_sparse(disk, target.disk()); });
      co_return record;
    }
  }
  if (record_.state == State::archived || host().is_lost()) {
    if (record_.state != State::archived && !record.is_copied())
      log::warn("the newest files of machine {} are on the lost worker {}, and are left out", record.id, record.worker);
    if (record.copy) co_await services_.archives.extract(*record.copy, target.disk());
    if (!record.copy) record.generation = 0;
    co_return record;
  }
  if (record.generation == 0) co_return record;

  const std::vector parts{Part::disk, Part::memory};
  require_room(host(), record_.id.str(), parts);
  const auto copy = [&](CheckpointId folder) -> Task<> {
    co_await copy_parts(folder, parts);
    for (const auto part : parts)
      co_await host().fetch(folder.str(), part, target.folder / to_string(part), Host::Original::spent);
  };
  co_await uncancellable(services_.checkpoints.borrow_folder(copy));
  co_return record;
}

/// The machine keeps its channel, and so its connections, if the backend can.
Task<> Machine::copy_parts(CheckpointId target, std::vector<Part> parts) {
  const bool is_running = record_.state == State::running;
  const order::CopyParts order{{record_}, std::move(target), std::move(parts), is_running && has_snapshots()};
  if (!is_running) {
    co_await host().call(order);
    co_return;
  }
  const auto guest = guest_;
  const auto copy = [&]() -> Task<> {
    // A halted VMM would never answer the next server.
    auto marked = record_;
    marked.pausing = has_snapshots();
    if (marked.pausing) co_await save(marked, false);
    co_await within(sync_patience, "writing its disk", guest->call(wire::Quiesce{}));
    crash_point("checkpoint.quiesced");
    co_await host().call(order);
  };
  const auto go_on = [&]() -> Task<> {
    std::string failure;
    try {
      if (backend().info().capabilities.checkpoint_resets_connections) {
        co_await disconnect();
        co_await run_with(co_await reach(host(), record_, sync_patience), record_);
      } else {
        co_await within(sync_patience, "thawing it", guest->resume());
      }
      if (has_snapshots()) co_await save(record_, false);
      co_return;
    } catch (const Error& error) {
      failure = error.what();
    }
    co_await end("it could not go on after a checkpoint: " + failure);
  };
  co_await finally(copy(), go_on());
}

Task<> Machine::restore(CheckpointId checkpoint) {
  const auto find = [&]() -> Task<Checkpoint> {
    for (const auto& one : co_await services_.checkpoints.held_by(record_.owner, record_.id.str())) {
      if (one.id == checkpoint) co_return one;
    }
    fail(ErrorKind::not_found, "machine {0} has no checkpoint {1}; `roost machine checkpoints {0}` lists them",
         record_.id, checkpoint);
  };
  co_await find();
  co_await services_.hooks.before_restore(shared_from_this());
  auto turn = co_await take_turn();
  co_await uncancellable(notice_loss());
  const auto source = co_await find();
  require_room(host(), checkpoint.str(), parts_of_copy(true));
  const auto prepare = [&]() -> Task<> {
    if (record_.state != State::stopped && record_.state != State::archived)
      co_await end(fmt::format("it is being restored to {}", checkpoint));
    co_await choose_source(source);
  };
  co_await uncancellable(prepare());
  turn.reset();
  co_await use();
}

Task<> Machine::choose_source(const Checkpoint& checkpoint) {
  auto next = record_;
  next.source = checkpoint.id;
  next.base = checkpoint.base;
  if (checkpoint.processes && has_snapshots()) next.backend = checkpoint.backend;
  next.spec.image = checkpoint.spec.image;
  next.spec.disk = checkpoint.spec.disk;
  co_await services_.database.write([&](store::Transaction& sql) {
    if (!Checkpoints::find(sql, checkpoint.id))
      fail(ErrorKind::conflict, "checkpoint {} was just removed", checkpoint.id);
    update_record(sql, next);
  });
  record_ = std::move(next);
}

/// Puts the checkpoint's disk in place. Gives a guest only if its processes could be taken up too.
Task<std::shared_ptr<Guest>> Machine::start_from_source(Record& next, WakeTimer& timer) {
  const auto checkpoint = co_await services_.checkpoints.find(next.source.value());
  if (!checkpoint) fail(ErrorKind::gone, "the checkpoint that it was to start from is gone");
  const bool moves = checkpoint->holder == for_one_start;
  const bool is_whole = co_await services_.checkpoints.bring(*checkpoint, host());
  if (moves) {
    co_await services_.database.write([&](store::Transaction& sql) { Checkpoints::release(sql, checkpoint->id); });
    next.reason = fmt::format("it was forked from {}", checkpoint->machine);
  } else if (checkpoint->holder == checkpoint->machine.str()) {
    next.reason = fmt::format("it was started from checkpoint {}", checkpoint->id);
  }

  const auto& processes = checkpoint->processes;
  std::optional<std::string> flaw;
  if (processes)
    flaw = misfit(*checkpoint, co_await host().call(order::CheckPlatform{{next}, processes->platform}), next);
  if (processes && !is_whole) flaw = "their worker was lost";
  const auto parts = parts_of_copy(processes && !flaw);
  if (!moves) require_room(host(), checkpoint->id.str(), parts);
  co_await host().call(order::LayOut{{next}, checkpoint->id, parts, moves});
  if (!processes) co_return nullptr;
  if (!flaw && processes->has_memory && !co_await services_.hooks.adopt_memory(next, *checkpoint)) {
    co_await host().call(order::RemoveParts{{next.id.str()}, {Part::memory}});
    flaw = "something was erased from its memory";
  }
  try {
    if (!flaw) {
      auto revived = next;
      revived.ancestors = processes->boots;
      revived.platform = processes->platform;
      std::ranges::copy(processes->volumes, revived.volumes.begin());
      if (!processes->has_memory) co_await prepare_memory(revived);
      co_await host().provide(revived.drives());
      timer.lap(&Wake::disks);
      const order::Revive revive{{revived},
                                 moves ? next.id.str() : checkpoint->id.str(),
                                 processes->boots.back().boot,
                                 services_.hooks.provision()};
      auto guest = co_await take_over(co_await host().call(revive), revived, timer);
      next = std::move(revived);
      co_return guest;
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    flaw = error.what();
  } catch (const fs::filesystem_error& error) {
    flaw = error.what();
  }
  co_await host().call(order::Destroy{{next}});
  next.reason += ", without the processes, because " + *flaw;
  co_return nullptr;
}

}  // namespace roost::machine
