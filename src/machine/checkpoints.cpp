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

/// Returns the room that they take.
Bytes flush(const Files& files, bool with_ram) {
  Bytes size;
  for (const auto& entry : fs::directory_iterator(files.folder)) {
    if (with_ram || entry.path() != files.ram()) sync_path(entry.path());
    size += allocated_size(entry.path());
  }
  sync_path(files.folder);
  return size;
}

}  // namespace

Task<> Checkpoints::open() {
  make_private_folders(folder_);
  co_await database_.write([](Transaction& sql) {
    for (const auto& one : read_all(sql.query("SELECT fields FROM checkpoints WHERE holder = ?", for_one_start))) {
      drop_processes(sql, one);
    }
    release_all(sql, for_one_start);
  });
  co_await sweep();
}

Task<Checkpoint> Checkpoints::add(Checkpoint checkpoint, std::function<Task<>(Checkpoint&, Files)> fill,
                                  std::function<void(Transaction&, Checkpoint&)> check) {
  checkpoint.id = CheckpointId::generate();
  checkpoint.created_at = now();
  const auto files = files_of(checkpoint.id);
  bool needs_sweep = true;
  const auto make = [&]() -> Task<> {
    co_await offload([&] { make_private_folders(files.folder); });
    co_await fill(checkpoint, files);
    checkpoint.size = co_await offload([&] { return flush(files, checkpoint.holder != for_one_start); });
    const bool had_processes = checkpoint.processes.has_value();
    co_await database_.write([&](Transaction& sql) {
      check(sql, checkpoint);
      sql.execute("INSERT INTO checkpoints (id, owner_id, holder, fields) VALUES (?, ?, ?, ?)", checkpoint.id,
                  checkpoint.owner, checkpoint.holder, checkpoint);
    });
    needs_sweep = had_processes && !checkpoint.processes;
  };
  const auto finish = [&]() -> Task<> {
    in_the_making_.erase(checkpoint.id.str());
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

Task<> Checkpoints::sweep() {
  const auto turn = co_await sweeping_.lock();
  try {
    // In this order: a folder that is finished by now has its row by the time that the rows are read.
    std::set<std::string> unknown;
    for (const auto& entry : fs::directory_iterator(folder_)) {
      if (!in_the_making_.contains(entry.path().filename())) unknown.insert(entry.path().filename());
    }
    if (unknown.empty()) co_return;
    const auto kept = co_await database_.write([](Transaction& sql) {
      sql.execute(
          "DELETE FROM checkpoints WHERE holder = '' AND id NOT IN (SELECT source FROM machines WHERE source IS NOT "
          "NULL)");
      return read_all(sql.query("SELECT fields FROM checkpoints"));
    });
    co_await offload([&] {
      for (const auto& one : kept) {
        const auto files = files_of(one.id);
        if (unknown.erase(one.id.str()) == 0 || one.processes) continue;
        for (const auto& file : {files.ram(), files.device_state(), files.memory()}) fs::remove(file);
      }
      for (const auto& name : unknown) remove_tree(folder_ / name);
    });
  } catch (const Error& error) {
    log::warn("old checkpoints are removed later: {}", error.what());
  } catch (const fs::filesystem_error& error) {
    log::warn("old checkpoints are removed later: {}", error.what());
  }
}

}  // namespace roost::machine
