// How a machine is copied into a checkpoint, and started from one.

#include "base/log.hpp"
#include "machine/capacity.hpp"
#include "machine/machine.hpp"

namespace roost::machine {
namespace {

constexpr std::size_t most_ancestors = 100;

void require_room(const Capacity& capacity, const std::vector<fs::path>& files, Bytes size = {}) {
  for (const auto& file : files) size += allocated_size(file);
  if (const auto spare = capacity.spare_disk(); size > spare) {
    fail(ErrorKind::no_space,
         "the host's disk has {} to spare, and the copy needs {}; remove a machine or a checkpoint",
         to_string(std::max(spare, Bytes{})), to_string(size));
  }
}

std::vector<fs::path> files_to_copy(const Files& files, bool with_processes) {
  if (!with_processes) return {files.disk()};
  std::vector all{files.disk(), files.ram()};
  if (fs::exists(files.memory())) all.push_back(files.memory());
  return all;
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
  if (record_.generation == 0 || record_.source) co_await use();
  while (starting_up_ > 0 && backend().info().capabilities.checkpoint_resets_connections) co_await changed_.wait();
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await transitions_.lock();
  co_await uncancellable(notice_loss());
  if (record_.state == State::removed) fail(ErrorKind::gone, "machine {} was removed: {}", record_.id, record_.reason);

  Checkpoint made{{},           record_.owner, std::move(holder), std::move(name), {}, {}, record_.id, record_.backend,
                  record_.spec, record_.base,  record_.outfit};
  const auto check = [&](store::Transaction& sql, Checkpoint& one) {
    if (services_.hooks.is_memory_stale(sql, one.machine)) one.processes.reset();
  };
  const auto make = [&]() -> Task<> {
    made = co_await services_.checkpoints.add(made, std::bind_front(&Machine::copy_into, this), check);
  };
  co_await uncancellable(make());
  co_return made;
}

Task<> Machine::copy_into(Checkpoint& checkpoint, Files target) {
  const bool is_running = record_.state == State::running;
  bool with_processes = has_snapshots() && record_.boot;
  if (with_processes && !is_running) with_processes = !co_await snapshot_flaw();
  if (with_processes) {
    Processes processes{record_.ancestors, record_.platform, record_.volumes, fs::exists(files_.memory())};
    if (processes.boots.size() >= most_ancestors) processes.boots.erase(processes.boots.begin());
    processes.boots.push_back({record_.id, record_.boot.value()});
    checkpoint.processes = std::move(processes);
  }

  auto files = files_to_copy(files_, with_processes);
  if (with_processes && !is_running) files.push_back(files_.device_state());
  const bool ram_may_grow = with_processes && is_running && !backend().runs_in_ram_file();
  require_room(services_.capacity, files, ram_may_grow ? record_.spec.ram - allocated_size(files_.ram()) : Bytes{});
  auto copy_files = offload([&] {
    for (const auto& file : files) copy_sparse(file, target.folder / file.filename());
  });
  co_await (is_running ? copy_running(target, std::move(copy_files)) : std::move(copy_files));
}

Task<Record> Machine::copy_disks(Files target) {
  while (starting_up_ > 0 && backend().info().capabilities.checkpoint_resets_connections) co_await changed_.wait();
  co_await services_.hooks.before_sleep(shared_from_this());
  const auto turn = co_await transitions_.lock();
  co_await uncancellable(notice_loss());
  if (record_.state == State::removed) fail(ErrorKind::gone, "machine {} was removed: {}", record_.id, record_.reason);

  auto record = record_;
  std::vector files{files_.disk(), files_.memory()};
  if (const auto source = std::exchange(record.source, std::nullopt)) {
    // A fork's first start moves the disk, and may have been cut short.
    if (const auto disk = services_.checkpoints.files_of(*source).disk(); fs::exists(disk)) files = {disk};
    record.generation = std::max<std::int64_t>(record.generation, 1);
  }
  std::erase_if(files, [&](const fs::path& file) { return record.generation == 0 || !fs::exists(file); });
  require_room(services_.capacity, files);
  auto copy_files = offload([&] {
    for (const auto& file : files) copy_sparse(file, target.folder / file.filename());
  });
  co_await uncancellable(record_.state == State::running ? copy_running(target, std::move(copy_files))
                                                         : std::move(copy_files));
  co_return record;
}

/// The machine keeps its channel, and so its connections, if the backend can.
Task<> Machine::copy_running(Files target, Task<> copy_files) {
  const auto guest = guest_;
  const auto copy = [&]() -> Task<> {
    // A halted VMM would never answer the next server.
    auto marked = record_;
    marked.pausing = has_snapshots();
    if (marked.pausing) co_await save(marked, false);
    co_await within(sync_patience, "writing its disk", guest->call(wire::Quiesce{}));
    crash_point("checkpoint.quiesced");
    co_await (has_snapshots() ? backend().hold_still(files_, target.device_state(), std::move(copy_files))
                              : std::move(copy_files));
  };
  const auto go_on = [&]() -> Task<> {
    std::string failure;
    try {
      if (backend().info().capabilities.checkpoint_resets_connections) {
        co_await disconnect();
        co_await run_with(co_await reach(backend(), files_, record_.boot.value(), sync_patience), record_);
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
  auto turn = co_await transitions_.lock();
  co_await uncancellable(notice_loss());
  const auto source = co_await find();
  require_room(services_.capacity, files_to_copy(services_.checkpoints.files_of(checkpoint), true));
  const auto prepare = [&]() -> Task<> {
    if (record_.state != State::stopped) co_await end(fmt::format("it is being restored to {}", checkpoint));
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
  const auto source = services_.checkpoints.files_of(checkpoint->id);
  if (moves) {
    co_await services_.database.write([&](store::Transaction& sql) { Checkpoints::release(sql, checkpoint->id); });
    next.reason = fmt::format("it was forked from {}", checkpoint->machine);
  } else if (checkpoint->holder == checkpoint->machine.str()) {
    next.reason = fmt::format("it was started from checkpoint {}", checkpoint->id);
  }

  const auto& processes = checkpoint->processes;
  std::optional<std::string> flaw;
  if (processes) flaw = misfit(*checkpoint, co_await backend().can_restore(processes->platform), next);
  co_await lay_out(source, moves, processes && !flaw);
  if (!processes) co_return nullptr;
  if (!flaw && processes->has_memory && !co_await services_.hooks.adopt_memory(next, *checkpoint)) {
    co_await offload([&] { remove_durably(files_.memory()); });
    flaw = "something was erased from its memory";
  }
  try {
    if (!flaw) {
      auto revived = next;
      revived.ancestors = processes->boots;
      revived.platform = processes->platform;
      std::ranges::copy(processes->volumes, revived.volumes.begin());
      if (!processes->has_memory) co_await services_.hooks.prepare_memory(revived, files_.memory());
      auto guest = co_await services_.launcher.revive(backend(), files_, revived, moves ? files_ : source,
                                                      processes->boots.back().boot, services_.hooks.provision(), timer);
      next = std::move(revived);
      co_return guest;
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    flaw = error.what();
  } catch (const fs::filesystem_error& error) {
    flaw = error.what();
  }
  co_await backend().destroy(files_);
  next.reason += ", without the processes, because " + *flaw;
  co_return nullptr;
}

/// It can be repeated, after a crash too: a file that was moved already stays where it is.
Task<> Machine::lay_out(Files source, bool moves, bool with_processes) {
  auto files = files_to_copy(source, with_processes);
  if (!moves) require_room(services_.capacity, files);
  if (with_processes) files.push_back(source.device_state());
  co_await offload([&] {
    make_private_folders(files_.folder);
    for (const auto& file : files) {
      const auto target = files_.folder / file.filename();
      const bool is_disk = file == source.disk() || file == source.memory();
      if (moves && fs::exists(file)) {
        check(::rename(file.c_str(), target.c_str()), "move {}", file.string());
      } else if (!moves && is_disk) {
        const auto draft = fs::path(target).concat(".new");
        copy_sparse(file, draft);
        sync_path(draft);
        check(::rename(draft.c_str(), target.c_str()), "replace {}", target.string());
      }
    }
    sync_path(files_.folder);
  });
}

}  // namespace roost::machine
