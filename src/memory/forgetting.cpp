#include "memory/forgetting.hpp"

#include "identity/audit.hpp"

namespace roost::memory {
namespace {

constexpr const char* reason = "something was erased from its memory";

/// Gives its files that hold it, and with `cleans`, cleans them.
std::vector<std::string> sift(const Kept& kept, const KeptWork& work, const Erasure& erasure, bool cleans) {
  std::vector<std::string> found;
  if (!kept.has(work.id)) return found;
  const auto folder = kept.files_of(work.id);
  for (const auto& path : kept.paths_of(work.id)) {
    const auto bytes = read_file(folder / path);
    const auto left = erasure.clean(path, bytes);
    if (left == std::pair(path, bytes)) continue;
    found.push_back(work.id + "/" + path);
    if (!cleans) continue;
    remove_durably(folder / path);
    std::error_code is_not_empty;
    for (auto parent = (folder / path).parent_path(); parent != folder && fs::remove(parent, is_not_empty);)
      parent = parent.parent_path();
    if (!left) continue;
    make_private_folders((folder / left->first).parent_path());
    write_file_durably(folder / left->first, left->second);
  }
  if (cleans && erasure.clean("", work.reason) != std::pair(std::string(), work.reason))
    kept.note(work.id, "it was refused");
  return found;
}

bool may_have_had(const machine::Machine& machine, const Findings& findings) {
  const auto folders = folders_of(machine.record().spec);
  const auto is_seen = [&](const std::string& path) { return folders.covers(path); };
  return (folders.is_all() && findings.messages > 0) || std::ranges::any_of(findings.spoken_of, is_seen) ||
         std::ranges::any_of(findings.paths, is_seen) || std::ranges::any_of(findings.past_paths, is_seen);
}

std::vector<std::string> beyond_reach(const std::vector<KeptWork>& kept, const machine::Hosts& hosts) {
  std::vector<std::string> places{
      "the transcripts of sessions, and the files that were sent to them (`roost rm`)",
      "the root disks of machines and checkpoints, such as a harness's own record (`roost machine rm`)",
      "files in /memory that git ignores, in a machine that was not stopped",
      "paraphrases, as in summaries; search for them, and forget those too",
      "clones, exports and backups that were made earlier",
      "the old versions that a bucket keeps if it has versioning",
      "what was sent to a model or an embeddings endpoint",
      "free blocks of this host's disk"};
  if (hosts.is_fleet()) places.emplace_back("the disk of a lost worker, and the home of a server that is down");
  for (const auto& work : kept) {
    if (work.disk)
      places.push_back(fmt::format("the memory disk that is kept as {0} (`roost memory kept {0} --rm`)", work.id));
  }
  return places;
}

}  // namespace

Forgetter::Machines Forgetter::with_memory(const UserId& owner) const {
  Machines found;
  for (const auto& info : machines_.list(owner)) {
    if (const auto machine = machines_.find(owner, info.id); machine->may_have_memory()) found.push_back(machine);
  }
  return found;
}

Task<Forgetting> Forgetter::survey(const UserId& owner, const Target& target) {
  auto& shelf = vaults_.of(owner);
  Erasure erasure(target);
  Forgetting result{co_await shelf.vault.read([&](const Snapshot& snapshot) { return erasure.survey(snapshot); })};
  result.epoch = shelf.vault.standing().epoch;
  co_await shelf.kept.sync();
  co_await offload([&] {
    const auto all = shelf.kept.list();
    for (const auto& work : all)
      std::ranges::move(sift(shelf.kept, work, erasure, false), std::back_inserter(result.kept));
    result.unreachable = beyond_reach(all, machines_.hosts());
  });
  for (const auto& machine : with_memory(owner)) {
    const auto& id = machine->record().id;
    const auto is_its = [&](const std::string& file) { return is_within(file, id.str()); };
    if (may_have_had(*machine, result) || std::ranges::any_of(result.kept, is_its)) result.machines.push_back(id);
  }
  co_return result;
}

Task<Forgetting> Forgetter::preview(UserId owner, Target target) {
  const Erasure is_valid(target);
  for (const auto& machine : with_memory(owner)) co_await clones_.save(machine);
  co_return co_await survey(owner, target);
}

Task<Forgetting> Forgetter::forget(UserId owner, Target target) {
  const Erasure is_valid(target);
  const auto turn = co_await turn_.lock();
  auto& shelf = vaults_.of(owner);
  // Everything comes in first: what is outside the vault now would be lost, or would bring it back.
  std::set<MachineId> unsaved;
  for (const auto& machine : with_memory(owner)) {
    if (!co_await clones_.rescue(machine)) unsaved.insert(machine->record().id);
  }
  try {
    co_await shelf.depot.save(Depot::Form::full);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): told below, if it is still so
  }
  auto result = co_await survey(owner, target);
  if (result.is_empty() && result.kept.empty()) co_return result;

  const auto finish = [&]() -> Task<> {
    for (const auto& id : result.machines) {
      const auto machine = machines_.find(owner, id);
      if (!machine) continue;
      const bool is_running = machine->record().state == machine::State::running;
      co_await machine->give_up_memory(reason, is_running ? co_await clones_.save(machine) : !unsaved.contains(id));
    }
    co_await erase(owner, target, result);
  };
  co_await uncancellable(finish());
  co_return result;
}

Task<> Forgetter::erase(const UserId& owner, const Target& target, Forgetting& result) {
  auto& shelf = vaults_.of(owner);
  Erasure erasure(target);
  for (const auto& work : co_await offload([&] { return shelf.kept.list(); }))
    co_await shelf.kept.change(work.id, [&] { sift(shelf.kept, work, erasure, true); });

  // A machine may have started since, from the old epoch.
  std::map<MachineId, bool> is_spared;
  for (const auto& machine : with_memory(owner)) is_spared[machine->record().id] = !may_have_had(*machine, result);
  const auto record = [&](store::Transaction& sql) {
    for (const auto& row : sql.query("SELECT machine_id FROM clones WHERE owner_id = ?", owner)) {
      if (const auto id = row.get<MachineId>(0); !is_spared[id]) Clones::mark_stale(sql, id);
    }
    machine::Checkpoints::strip_memory(sql, owner);
    identity::AuditLog::append(
        sql, owner, {.type = "memory", .decision = "erased", .detail = fmt::format("from {} commits", result.commits)});
  };
  const auto rewrite = [&](const Snapshot& snapshot, Repository& next) { erasure.rewrite(snapshot, next); };
  co_await shelf.vault.change_standing([](Standing& standing) { standing.erased_at = now(); });
  co_await shelf.vault.begin_epoch(rewrite, record);
  crash_point("forget.rewritten");
  co_await clones_.discard_stale(machines_);
  co_await machines_.checkpoints().sweep();

  result.is_done = true;
  result.epoch = shelf.vault.standing().epoch;
  result.unreachable = beyond_reach(co_await offload([&] { return shelf.kept.list(); }), machines_.hosts());
  try {
    co_await shelf.depot.save(Depot::Form::full);
  } catch (const Error& error) {
    result.unreachable.insert(result.unreachable.begin(),
                              fmt::format("the object store, until it is back: {}", error.what()));
  }
}

Task<bool> drop_history(Vault& vault, Time before) {
  if (!co_await vault.read([&](const Snapshot& snapshot) { return last_commit_before(snapshot, before); }))
    co_return false;
  co_await vault.begin_epoch([&](const Snapshot& snapshot, Repository& next) {
    const auto first = last_commit_before(snapshot, before);
    if (!first) fail(ErrorKind::conflict, "the history has changed meanwhile");
    cut_history(snapshot, next, *first);
  });
  co_return true;
}

}  // namespace roost::memory
