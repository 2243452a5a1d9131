#include "memory/clones.hpp"

#include "base/log.hpp"
#include "machine/command.hpp"
#include "memory/view.hpp"

namespace roost::memory {
namespace {

using machine::MemoryAccess;
using store::Transaction;

constexpr Duration patience = 2min;
constexpr int exit_refused = 3;
constexpr int exit_behind = 4;

constexpr const char* sync_script =
#include "sync.sh.inc"
    ;

constexpr const char* guest_command =
#include "memory.sh.inc"
    ;

// A clone from a checkpoint has the name and the session of the machine that was copied.
constexpr const char* author_script = R"sh(
  cd /memory && git config user.name "$1" && mkdir -p .git/hooks && umask 077 &&
    printf %s "$2" >.git/hooks/prepare-commit-msg && chmod 700 .git/hooks/prepare-commit-msg
)sh";

Task<std::int64_t> writes_of(machine::Guest& guest) {
  co_return (co_await within(patience, "writing /memory", guest.call(wire::SyncMemory{}))).count;
}

Task<machine::ScriptResult> run_sync(const machine::Access& link, std::string verb) {
  return within(patience, "syncing /memory", machine::run_script(link.guest, sync_script, {std::move(verb)}));
}

}  // namespace

Folders folders_of(const machine::Spec& spec) {
  Folders folders;
  for (const auto& name : spec.memory_folders) folders.names.push_back(join(split(name, '/'), "/"));
  return folders;
}

void Clones::add_to(machine::Hooks& hooks) {
  hooks.prepare_memory = std::bind_front(&Clones::prepare, this);
  hooks.on_start = std::bind_front(&Clones::begin_catch_up, this);
  // A second pass, which finds nothing to do, shows that nobody wrote during the first.
  hooks.before_sleep = [this](std::shared_ptr<machine::Machine> machine) -> Task<> {
    co_await save_until_still(std::move(machine), 3);
  };
  hooks.at_rest = std::bind_front(&Clones::note_rest, this);
  hooks.before_removal = std::bind_front(&Clones::before_removal, this);
  hooks.before_restore = [this](std::shared_ptr<machine::Machine> machine) -> Task<> {
    if (!co_await rescue(machine)) co_await machine->give_up_memory("it was restored", false);
  };
  hooks.rescue_memory = std::bind_front(&Clones::rescue, this);
  hooks.take_memory = std::bind_front(&Clones::take_disk, this);
  hooks.is_memory_saved = std::bind_front(&Clones::is_saved_at_rest, this);
  hooks.adopt_memory = std::bind_front(&Clones::adopt, this);
  hooks.is_memory_stale = [](Transaction& sql, const MachineId& machine) {
    return sql.query_one("SELECT 1 FROM clones WHERE machine_id = ? AND is_stale = 1", machine).has_value();
  };
}

void Clones::provision(wire::Provision& provision) {
  provision.files["/etc/roost/memory-sync"] = sync_script;
  provision.programs["/usr/local/bin/memory"] = guest_command;
}

std::shared_ptr<Clones::Live> Clones::live(const MachineId& machine) {
  auto& found = live_[machine];
  return found ? found : found = std::make_shared<Live>();
}

Task<std::optional<Clones::State>> Clones::load(MachineId machine) {
  const auto row = co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT state FROM clones WHERE machine_id = ? AND is_stale = 0", machine);
  });
  co_return row ? std::optional(row->get<State>(0)) : std::nullopt;
}

Task<> Clones::store(MachineId machine, State state) {
  co_await database_.write(
      [&](Transaction& sql) { sql.execute("UPDATE clones SET state = ? WHERE machine_id = ?", state, machine); });
}

Task<> Clones::tell(MachineId machine, std::string type, Json fields) {
  try {
    co_await database_.write([&](Transaction& sql) { sessions_.tell(sql, machine, type, fields); });
  } catch (const Error& error) {
    log::warn("machine {}: {}", machine, error.what());
  }
}

// Starting

/// A machine starts without its memory rather than not at all.
Task<bool> Clones::prepare(machine::Record record, bool has_disk, fs::path fresh) {
  if (record.spec.memory == MemoryAccess::none) co_return false;
  std::string failure;
  try {
    const auto state = co_await load(record.id);
    has_disk = has_disk && state;
    if (!has_disk) co_await seed(record, fresh);
    if (has_disk && state->saved_generation == record.generation)
      co_await store(record.id, {state->has, record.boot, 0, record.generation});
    co_return has_disk;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    // On a full disk, git and mke2fs may have no room to say so.
    if (free_space(fresh.parent_path().parent_path()) < mebibytes(64))
      fail(ErrorKind::no_space, "the host's disk has no room for its /memory");
    failure = fmt::format("the machine has no /memory until its next start: {}", error.what());
  }
  log::warn("machine {}: {}", record.id, failure);
  co_await tell(record.id, "notice", JsonObject{{"text", failure}});
  co_return has_disk;
}

Task<> Clones::seed(const machine::Record& record, const fs::path& disk) {
  fs::remove(disk);
  auto& vault = vaults_.of(record.owner).vault;
  const auto held = co_await vault.lease();
  const auto folders = folders_of(record.spec);
  const State state{vault.tip().str(), record.boot};
  const auto source = folders.is_all() ? vault.repository() : view_of(vault, record.id);
  if (!folders.is_all()) {
    co_await vault.advance([&](const Snapshot& snapshot) {
      remove_tree(source);
      refresh_view(source, snapshot, folders);
      return snapshot.commit;
    });
  }
  const auto author = co_await database_.read([&](Transaction& sql) { return sessions_.author_of(sql, record.id); });
  co_await make_seed(vault, source, record.spec, author, disk);
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM clones WHERE machine_id = ?", record.id);
    sql.execute("INSERT INTO clones (machine_id, owner_id, state) VALUES (?, ?, ?)", record.id, record.owner, state);
  });
}

/// The clone is of some earlier time, so it counts as both behind and not saved.
Task<bool> Clones::adopt(machine::Record record, machine::Checkpoint checkpoint) {
  auto& vault = vaults_.of(record.owner).vault;
  if (!folders_of(record.spec).is_all()) {
    const auto held = co_await vault.lease();
    const auto view = view_of(vault, record.id);
    std::error_code failure;
    if (checkpoint.machine != record.id) {
      co_await vault.advance([&](const Snapshot& snapshot) {
        remove_tree(view);
        fs::copy(view_of(vault, checkpoint.machine), view, fs::copy_options::recursive, failure);
        return snapshot.commit;
      });
    }
    if (failure || !fs::exists(view)) co_return false;
  }
  co_return co_await database_.write([&](Transaction& sql) {
    // Forgetting marks checkpoints and clones in one transaction, so it finds one or the other.
    const auto present = machine::Checkpoints::find(sql, checkpoint.id);
    if (!present || !present->processes) return false;
    sql.execute("DELETE FROM clones WHERE machine_id = ?", record.id);
    sql.execute("INSERT INTO clones (machine_id, owner_id, state) VALUES (?, ?, ?)", record.id, record.owner, State());
    return true;
  });
}

// Keeping in step

Task<bool> Clones::save(std::shared_ptr<machine::Machine> machine) {
  return save_until_still(std::move(machine), 1);
}

Task<bool> Clones::save_until_still(std::shared_ptr<machine::Machine> machine, int passes) {
  const auto record = machine->record();
  if (record.spec.memory != MemoryAccess::read_write) co_return true;
  const auto own = live(record.id);
  const auto turn = co_await own->turn.lock();
  const auto link = machine->link();
  std::string failure;
  try {
    auto state = co_await load(record.id);
    if (!state || !link) co_return !state;
    while (passes-- > 0 && co_await save_once(record, *link, *state)) co_await store(record.id, *state);
    own->failure.clear();
    co_return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::disconnected) co_return false;
    failure = fmt::format("what is in /memory could not be saved, and stays there: {}", error.what());
  }
  if (std::exchange(own->failure, failure) != failure)
    co_await tell(record.id, "notice", JsonObject{{"text", failure}});
  co_return false;
}

/// False if there was nothing to do.
Task<bool> Clones::save_once(const machine::Record& record, const machine::Access& link, State& state) {
  auto writes = co_await writes_of(*link.guest);
  if (writes < 0 || (state.boot == link.boot && state.writes == writes)) co_return false;

  auto& vault = vaults_.of(record.owner).vault;
  const auto own = live(record.id);
  own->refusal.reset();
  co_await vault.lease();
  const auto tip = vault.tip();
  const auto result = co_await run_sync(link, "save");
  if (result.code == exit_refused && own->refusal && own->refusal->is_kept) {
    // It would only be refused again.
    writes = co_await writes_of(*link.guest);
  } else if (result.code != 0 && result.code != exit_behind) {
    throw Error(ErrorKind::conflict, printable(trim(result.err), 600));
  }
  state = {result.code == 0 ? tip.str() : state.has, link.boot, writes};
  co_return true;
}

void Clones::begin_catch_up(std::shared_ptr<machine::Machine> machine) {
  if (machine->record().spec.memory != MemoryAccess::none) background_.spawn(catch_up(std::move(machine)));
}

Task<> Clones::catch_up(std::shared_ptr<machine::Machine> machine) {
  const auto record = machine->record();
  if (record.spec.memory == MemoryAccess::none || record.state != machine::State::running) co_return;
  const auto own = live(record.id);
  const auto turn = co_await own->turn.lock();
  try {
    auto state = co_await load(record.id);
    if (!state || !co_await is_behind(record, *state)) co_return;
    const auto link = machine->link();
    if (link && state->has.empty() && record.spec.memory == MemoryAccess::read_write) {
      const auto author =
          co_await database_.read([&](Transaction& sql) { return sessions_.author_of(sql, record.id); });
      const std::vector arguments{printable(author.name, 100), commit_hook(author)};
      co_await within(patience, "naming the author", machine::run_script(link->guest, author_script, arguments));
    }
    state->has = vaults_.of(record.owner).vault.tip().str();
    if (link && (co_await run_sync(*link, "fetch")).code == 0) co_await store(record.id, *state);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is behind until the next time
  }
}

/// The record of a session's own turns is not worth a fetch at each of them.
Task<bool> Clones::is_behind(const machine::Record& record, const State& state) {
  auto& vault = vaults_.of(record.owner).vault;
  if (vault.is_open() && vault.tip().str() == state.has) co_return false;
  const auto author = co_await database_.read([&](Transaction& sql) { return sessions_.author_of(sql, record.id); });
  const auto folders = folders_of(record.spec);
  co_return co_await vault.read([&](const Snapshot& snapshot) {
    const auto had = Oid::parse(state.has);
    if (!had || !snapshot.repository.has_commit(*had)) return true;
    return std::ranges::any_of(snapshot.repository.diff(snapshot.repository.commit(*had).tree, snapshot.tree),
                               [&](const Change& change) {
                                 const bool is_own = author.session && is_within(change.path, "timeline/raw") &&
                                                     change.path.find(author.session->str()) != std::string::npos;
                                 return folders.covers(change.path) && !is_own;
                               });
  });
}

Peer Clones::peer_for(const machine::Record& machine) {
  return {machine.id, machine.spec.memory == MemoryAccess::read_write, folders_of(machine.spec),
          live(machine.id)->taken, [this, id = machine.id](const Reception& reception) { return hear(id, reception); }};
}

Task<> Clones::hear(MachineId machine, Reception reception) {
  if (reception.taken) live(machine)->taken = reception.taken;
  if (!reception.conflicts.empty()) {
    const auto text =
        printable("another writer changed the same notes, and both sides are kept: " + join(reception.conflicts, ", "));
    reception.conflicts.resize(std::min<std::size_t>(reception.conflicts.size(), 100));
    co_await tell(machine, "memory.conflict", JsonObject{{"paths", to_json(reception.conflicts)}, {"text", text}});
  }
  const auto& refusal = reception.refusal;
  if (!refusal || (refusal->kind() != ErrorKind::forbidden && refusal->kind() != ErrorKind::too_large)) co_return;
  const auto earlier = std::exchange(live(machine)->refusal, reception);
  if (earlier && std::string_view(earlier->refusal->what()) == refusal->what()) co_return;
  const auto text = fmt::format("a change to memory was refused: {}{}", refusal->what(),
                                reception.is_kept ? ". `roost memory kept` has it" : "");
  co_await tell(machine, "memory.refused", JsonObject{{"text", to_json(text)}});
}

std::vector<std::string> Clones::refused_paths(const MachineId& machine) const {
  const auto found = live_.find(machine);
  if (found == live_.end() || !found->second->refusal)
    fail(ErrorKind::not_found, "nothing of this machine's was refused");
  return found->second->refusal->bad_paths;
}

// Going

/// The tenant is frozen or gone, so the count is final.
Task<> Clones::note_rest(machine::Record record, machine::Guest& guest) {
  try {
    auto state = record.spec.memory == MemoryAccess::read_write ? co_await load(record.id) : std::nullopt;
    if (!state || state->boot != record.boot || state->writes != co_await writes_of(guest)) co_return;
    state->saved_generation = record.generation;
    co_await store(record.id, *state);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it counts as not saved
  }
}

Task<bool> Clones::is_saved_at_rest(machine::Record record) {
  if (record.spec.memory != MemoryAccess::read_write) co_return true;
  const auto state = co_await load(record.id);
  co_return !state || record.generation == 0 ||
      (record.state != machine::State::running && state->saved_generation == record.generation);
}

Task<bool> Clones::rescue(std::shared_ptr<machine::Machine> machine) {
  const auto& record = machine->record();
  if (!machine->may_have_memory() || machine->host().is_lost()) co_return true;
  try {
    if (co_await is_saved_at_rest(record)) co_return true;
    const auto access = co_await machine->use(machine::Patience::none);
    co_return co_await save(machine);
  } catch (const Error&) {
    co_return false;
  }
}

Task<> Clones::take_disk(machine::Record record, fs::path disk, bool is_saved, std::string reason) {
  auto& shelf = vaults_.of(record.owner);
  const auto id = record.id.str();
  if (fs::exists(disk) && is_saved) {
    co_await offload([&] { remove_durably(disk); });
  } else if (fs::exists(disk)) {
    co_await shelf.kept.change(
        id, [&] { shelf.kept.keep_disk(id, disk, "its /memory could not be saved before " + reason); });
  }
  co_await offload([&] { remove_tree(view_of(shelf.vault, record.id)); });
  co_await database_.write(
      [&](Transaction& sql) { sql.execute("DELETE FROM clones WHERE machine_id = ?", record.id); });
}

Task<> Clones::before_removal(std::shared_ptr<machine::Machine> machine) {
  const auto id = machine->record().id;
  if (!co_await rescue(machine)) co_await machine->give_up_memory("it was removed", false);
  co_await offload([&, view = view_of(vaults_.of(machine->record().owner).vault, id)] { remove_tree(view); });
  live_.erase(id);
}

void Clones::mark_stale(Transaction& sql, const MachineId& machine) {
  sql.execute("UPDATE clones SET is_stale = 1 WHERE machine_id = ?", machine);
}

Task<> Clones::discard_stale(const machine::Machines& machines) {
  for (const auto& row : co_await database_.read(
           [](Transaction& sql) { return sql.query("SELECT owner_id, machine_id FROM clones WHERE is_stale = 1"); })) {
    if (const auto machine = machines.find(row.get<UserId>(0), row.get<MachineId>(1)))
      co_await machine->give_up_memory("something was erased from its memory", true);
  }
}

}  // namespace roost::memory
