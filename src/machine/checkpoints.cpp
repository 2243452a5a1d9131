#include "machine/checkpoints.hpp"

#include "base/log.hpp"

namespace roost::machine {
namespace {

using store::Transaction;

std::vector<Checkpoint> read_all(const std::vector<store::Row>& rows) {
  std::vector<Checkpoint> found;
  found.reserve(rows.size());
  for (const auto& row : rows) found.push_back(row.get<Checkpoint>(0));
  return found;
}

void drop_processes(Transaction& sql, Checkpoint checkpoint) {
  checkpoint.processes.reset();
  sql.execute("UPDATE checkpoints SET fields = ? WHERE id = ?", checkpoint, checkpoint.id);
}

/// A worker that has just fallen silent must not hold up the others. It is swept when it answers again.
Task<> tidy_on(const Host& host, Task<> chore) {
  if (host.is_local()) co_return co_await std::move(chore);
  try {
    if (host.standing() < Standing::silent) co_await within(10s, "its answer", std::move(chore));
  } catch (const Error& error) {
    log::warn("old checkpoints on worker {} are removed later: {}", host.name(), error.what());
  }
}

}  // namespace

Task<> Checkpoints::open() {
  co_await database_.write([](Transaction& sql) {
    for (const auto& one : read_all(sql.query("SELECT fields FROM checkpoints WHERE holder = ?", for_one_start))) {
      drop_processes(sql, one);
    }
    release_all(sql, for_one_start);
  });
  if (!hosts_.is_fleet()) co_return co_await sweep();
  // Those from before this home was a fleet's.
  for (auto& one : co_await all()) {
    if (one.copy || !one.worker.empty() || !hosts_.local().size_of(one.id.str(), Part::disk)) continue;
    co_await copy_out(one);
    co_await database_.write([&](Transaction& sql) { drop_processes(sql, one); });
  }
}

Task<> Checkpoints::copy_out(Checkpoint& checkpoint) {
  checkpoint.copy = co_await archives_.save(hosts_.named(checkpoint.worker), checkpoint.owner, checkpoint.id.str());
}

Task<fs::path> Checkpoints::disk_of(Checkpoint checkpoint, fs::path scratch) const {
  const auto folder = checkpoint.id.str();
  auto file = scratch / "disk";
  if (checkpoint.copy && !hosts_.local().size_of(folder, Part::disk)) {
    co_await archives_.extract(*checkpoint.copy, file);
  } else if (!checkpoint.copy && !checkpoint.worker.empty()) {
    co_await hosts_.named(checkpoint.worker).fetch(folder, Part::disk, file, Host::Original::kept);
  } else {
    file = hosts_.local().crew()->path_of(folder, Part::disk);
  }
  co_return file;
}

/// The disk comes last, so a folder that has one is whole.
Task<bool> Checkpoints::bring(Checkpoint checkpoint, Host& host) {
  // A fork's start may have moved its files already.
  if (host.name() == checkpoint.worker && !checkpoint.copy) co_return true;
  const auto folder = checkpoint.id.str();
  const auto turn = co_await bringing_.lock(host.name() + "/" + folder);
  const auto present = co_await host.call(order::Measure{{folder}});
  if (present.size_of(Part::disk)) co_return present.size_of(Part::state).has_value();

  bool is_whole = false;
  const bool is_known = checkpoint.worker.empty() || hosts_.is_fleet();
  if (is_known && (checkpoint.processes || !checkpoint.copy)) {
    auto& origin = hosts_.named(checkpoint.worker);
    is_whole = !origin.is_lost() && (co_await origin.call(order::Measure{{folder}})).size_of(Part::disk);
    for (const auto part : {Part::memory, Part::ram, Part::state, Part::disk}) {
      if (is_whole) co_await hosts_.carry(origin, host, folder, part);
    }
  }
  if (!is_whole && !checkpoint.copy)
    fail(ErrorKind::gone, "its checkpoint was lost with the worker {}", checkpoint.worker);
  if (!is_whole) co_await archives_.load(host, folder, *checkpoint.copy);
  co_return is_whole;
}

Task<> Checkpoints::borrow_folder(std::function<Task<>(CheckpointId)> use) {
  const auto id = CheckpointId::generate();
  const auto finish = [&]() -> Task<> {
    in_the_making_.erase(id.str());
    co_await sweep();
  };
  in_the_making_.insert(id.str());
  co_await finally(use(id), finish());
}

Task<Checkpoint> Checkpoints::add(Checkpoint checkpoint, std::function<Task<>(Checkpoint&)> fill,
                                  std::function<void(Transaction&, Checkpoint&)> check) {
  checkpoint.id = CheckpointId::generate();
  checkpoint.created_at = now();
  bool is_recorded = false;
  bool needs_sweep = true;
  const auto make = [&]() -> Task<> {
    const bool lasts = checkpoint.holder != for_one_start;
    co_await fill(checkpoint);
    checkpoint.size = co_await hosts_.named(checkpoint.worker).call(order::Flush{{checkpoint.id.str()}, lasts});
    if (lasts && hosts_.is_fleet()) co_await copy_out(checkpoint);
    const bool had_processes = checkpoint.processes.has_value();
    co_await database_.write([&](Transaction& sql) {
      check(sql, checkpoint);
      sql.execute("INSERT INTO checkpoints (id, owner_id, holder, fields) VALUES (?, ?, ?, ?)", checkpoint.id,
                  checkpoint.owner, checkpoint.holder, checkpoint);
      sql.after_commit([&] { is_recorded = true; });
    });
    needs_sweep = had_processes && !checkpoint.processes;
  };
  const auto finish = [&]() -> Task<> {
    in_the_making_.erase(checkpoint.id.str());
    if (!is_recorded && hosts_.is_fleet())
      co_await database_.write([&](Transaction& sql) { Archives::release(sql, checkpoint.id.str()); });
    if (needs_sweep) co_await sweep();
  };
  in_the_making_.insert(checkpoint.id.str());
  co_await finally(make(), finish());
  co_return checkpoint;
}

std::optional<Checkpoint> Checkpoints::find(Transaction& sql, const CheckpointId& id) {
  const auto row = sql.query_one("SELECT fields FROM checkpoints WHERE id = ?", id);
  return row ? std::optional(row->get<Checkpoint>(0)) : std::nullopt;
}

Task<std::optional<Checkpoint>> Checkpoints::find(CheckpointId id) const {
  co_return co_await database_.read([&](Transaction& sql) { return find(sql, id); });
}

Task<std::vector<Checkpoint>> Checkpoints::held_by(UserId owner, std::string holder) const {
  co_return co_await database_.read([&](Transaction& sql) {
    return read_all(sql.query("SELECT fields FROM checkpoints WHERE holder = ? AND owner_id = ?", holder, owner));
  });
}

Task<std::vector<Checkpoint>> Checkpoints::all() const {
  co_return co_await database_.read(
      [](Transaction& sql) { return read_all(sql.query("SELECT fields FROM checkpoints")); });
}

Task<> Checkpoints::remove(CheckpointId id) {
  co_await database_.write([&](Transaction& sql) { release(sql, id); });
  co_await sweep();
}

Task<> Checkpoints::keep_disk_only(Checkpoint checkpoint) {
  co_await database_.write([&](Transaction& sql) { drop_processes(sql, checkpoint); });
  co_await sweep();
}

void Checkpoints::release(Transaction& sql, const CheckpointId& id) {
  sql.execute("UPDATE checkpoints SET holder = '' WHERE id = ?", id);
}

void Checkpoints::release_all(Transaction& sql, std::string_view holder) {
  sql.execute("UPDATE checkpoints SET holder = '' WHERE holder = ?", holder);
}

void Checkpoints::strip_memory(Transaction& sql, const UserId& owner) {
  for (const auto& one : read_all(sql.query("SELECT fields FROM checkpoints WHERE owner_id = ?", owner))) {
    if (one.processes && one.processes->has_memory) drop_processes(sql, one);
  }
}

Task<> Checkpoints::sweep_hosts() {
  // In this order: a folder that is finished by now has its row by the time that the rows are read.
  std::vector<std::pair<Host*, std::string>> folders;
  const auto list = [&](Host* host) -> Task<> {
    for (auto& name : co_await host->call(order::ListCheckpoints{})) {
      if (!in_the_making_.contains(name)) folders.emplace_back(host, std::move(name));
    }
  };
  for (auto* host : hosts_.all()) co_await tidy_on(*host, list(host));
  if (folders.empty() && !hosts_.is_fleet()) co_return;
  std::map<std::string, bool> has_processes;
  co_await database_.write([&](Transaction& sql) {
    for (const auto& gone : sql.query("DELETE FROM checkpoints WHERE holder = '' AND id NOT IN (SELECT source FROM"
                                      " machines WHERE source IS NOT NULL) RETURNING id"))
      Archives::release(sql, gone.get<std::string>(0));
    for (const auto& one : read_all(sql.query("SELECT fields FROM checkpoints")))
      has_processes[one.id.str()] = one.processes.has_value();
  });
  for (const auto& [host, name] : folders) {
    if (!has_processes.contains(name)) {
      co_await tidy_on(*host, host->call_unless_lost(order::Erase{{name}}));
    } else if (!has_processes[name] && (host->size_of(name, Part::ram) || host->size_of(name, Part::memory))) {
      co_await tidy_on(*host,
                       host->call_unless_lost(order::RemoveParts{{name}, {Part::state, Part::memory, Part::ram}}));
    }
  }
}

Task<> Checkpoints::sweep() {
  const auto turn = co_await sweeping_.lock();
  try {
    co_await sweep_hosts();
    co_await archives_.sweep();
  } catch (const Error& error) {
    log::warn("old checkpoints and archives are removed later: {}", error.what());
  }
}

}  // namespace roost::machine
