#include "memory/vault.hpp"

#include "memory/git_program.hpp"

namespace roost::memory {
namespace {

using store::Transaction;

constexpr std::int64_t most_files = 200'000;
constexpr std::size_t most_loose_files = 20;
constexpr int most_writes_unpacked = 30;

constexpr const char* conventions =
#include "conventions.md.inc"
    ;

void write_first_commit(Repository& repository) {
  Placements files{{"README.md", Entry{repository.write_blob(conventions)}}};
  for (const std::string folder : {"comms", "entities/people", "entities/projects", "knowledge", "timeline",
                                   "workstreams/active", "workstreams/completed", "workstreams/someday"}) {
    files[folder + "/.gitkeep"] = Entry{repository.write_blob("")};
  }
  const auto roost = signature_of("Roost");
  repository.set_tip(repository.write({repository.apply({}, files), {}, roost, roost, "Begin the vault\n"}));
}

}  // namespace

Bytes size_below(const fs::path& folder) {
  Bytes total;
  std::error_code is_gone;
  for (fs::recursive_directory_iterator entry(folder, is_gone), end; entry != end; entry.increment(is_gone)) {
    // A disk that was kept is mostly holes.
    if (const auto size = entry->file_size(is_gone); !is_gone)
      total += std::min(Bytes{static_cast<std::int64_t>(size)}, allocated_size(entry->path()));
  }
  return total;
}

std::optional<Oid> Snapshot::id_of(const std::string& path) const {
  const auto entry = repository.find(tree, path);
  return entry && !entry->is_folder() ? std::optional(entry->id) : std::nullopt;
}

std::optional<std::string> Snapshot::read(const std::string& path) const {
  const auto id = id_of(path);
  return id ? std::optional(repository.blob(*id)) : std::nullopt;
}

std::vector<File> Snapshot::files(const std::string& folder) const {
  std::vector<File> found;
  const auto entry = repository.find(tree, folder);
  if (!entry || !entry->is_folder()) return found;
  for (const auto& change : repository.diff({}, entry->id))
    found.push_back({folder.empty() ? change.path : folder + "/" + change.path, change.after.value().id});
  return found;
}

std::string message_of(const Authorship& authorship) {
  return authorship.message + (authorship.session ? fmt::format("\n\nSession: {}\n", *authorship.session) : "\n");
}

store::Schema Vault::schema() {
  return {"memory", {R"(
    CREATE TABLE vaults (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      standing TEXT NOT NULL);

    -- What is known of each machine's memory disk.
    CREATE TABLE clones (
      machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL,
      state TEXT NOT NULL,
      is_stale BIGINT NOT NULL DEFAULT 0);
  )"}};
}

std::vector<std::string> Vault::secrets() const {
  std::vector<std::string> values;
  for (const auto& secret : parts_.secrets.of(owner())) values.push_back(secret->contents.value);
  return values;
}

Rules Vault::complete(Rules rules) const {
  rules.known_secrets = secrets();
  rules.retired_roots = standing_.retired_roots;
  return rules;
}

Task<Vault::Lease> Vault::lease() {
  const auto turn = co_await opening_.lock();
  if (is_retired_) fail(ErrorKind::gone, "the user was removed, with their memory");
  if (leases_ == 0 && is_open_ && !fs::exists(repository() / "HEAD")) is_open_ = false;
  if (!is_open_) co_await open();
  ++leases_;
  co_return Lease(this, [this](const void* /*vault*/) {
    if (--leases_ == 0) changed_.notify();
  });
}

Task<> Vault::open() {
  standing_ = co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("INSERT INTO vaults (owner_id, standing) VALUES (?, ?) ON CONFLICT DO NOTHING", owner(), Standing());
    return sql.query_one("SELECT standing FROM vaults WHERE owner_id = ?", owner())->get<Standing>(0);
  });
  parts_.drop_derived();
  co_await offload([&] { settle_epoch(); });
  if (!fs::exists(repository() / "HEAD")) co_await create();
  tip_ = co_await offload([&] {
    make_private_folders(derived_folder());
    if (const auto tip = Repository(repository()).tip()) return *tip;
    fail(ErrorKind::internal, "{} is damaged; move it away, and it comes back from the object store",
         repository().string());
  });
  weight_ = {};
  weighed_tree_.reset();
  is_open_ = true;
  changed_.notify();
}

/// Finishes a change of epoch that is recorded, and undoes any other work that a crash cut short.
void Vault::settle_epoch() {
  if (fs::exists(next_repository())) {
    remove_tree(derived_folder());
    remove_tree(repository());
    crash_point("epoch.removed");
    fs::rename(next_repository(), repository());
    sync_path(parts_.folder);
  }
  remove_tree(parts_.folder / fmt::format("epoch-{}.git", standing_.epoch + 1));
  remove_tree(scratch_folder());
  make_private_folders(scratch_folder());
}

Task<> Vault::create() {
  const ScratchFolder scratch(scratch_folder());
  const auto fresh = scratch.path() / "vault.git";
  co_await offload([&] { Repository::create(fresh); });
  co_await parts_.restore(fresh);
  co_await offload([&] {
    if (Repository opened(fresh); !opened.tip()) {
      opened.begin_batch();
      write_first_commit(opened);
    }
    remove_tree(derived_folder());
    remove_tree(repository());
    fs::rename(fresh, repository());
    sync_path(parts_.folder);
  });
}

Task<> Vault::until_tip_leaves(Oid commit) {
  while (tip_ == commit) co_await changed_.wait();
}

Task<> Vault::change_standing(std::function<void(Standing&)> change, store::Work also) {
  const auto turn = co_await recording_.lock();
  auto next = standing_;
  change(next);
  co_await parts_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE vaults SET standing = ? WHERE owner_id = ?", next, owner());
    if (also) also(sql);
    sql.after_commit([&] { standing_ = next; });
  });
}

Task<bool> Vault::advance(std::function<Oid(const Snapshot&)> advance) {
  const auto held = co_await lease();
  const auto turn = co_await writing_.lock();
  const auto old = tip_;
  // The branch and `tip_` move together, though the caller is cancelled.
  const auto move = [&]() -> Task<> {
    tip_ = co_await offload([&, epoch = standing_.epoch] {
      Repository opened(repository());
      const auto next = advance(Snapshot{opened, old, opened.commit(old).tree, epoch});
      if (next != old) opened.set_tip(next);
      return next;
    });
    if (tip_ == old) co_return;
    ++writes_since_repack_;
    changed_.notify();
  };
  co_await uncancellable(move());
  co_return tip_ != old;
}

Task<> Vault::confirm() const {
  if (parts_.confirm) co_await parts_.confirm();
}

Task<bool> Vault::write(Authorship authorship, std::function<Edits(const Snapshot&)> decide) {
  const bool has_changed = co_await advance([&](const Snapshot& snapshot) {
    auto& opened = snapshot.repository;
    const auto edits = decide(snapshot);
    if (edits.empty()) return snapshot.commit;
    if (edits.size() > most_loose_files) opened.begin_batch();
    Placements placements;
    for (const auto& [path, bytes] : edits) {
      if (const auto fault = path_fault(path)) throw Error(ErrorKind::invalid, *fault);
      if (bytes && std::ssize(*bytes) > largest_file.count)
        fail(ErrorKind::too_large, "{} is over {}", printable(path, 300), to_string(largest_file));
      placements[path] = bytes ? std::optional(Entry{opened.write_blob(*bytes)}) : std::nullopt;
    }
    const auto tree = opened.apply(snapshot.tree, placements);
    if (tree == snapshot.tree) return snapshot.commit;
    require_room(snapshot, weigh(opened, opened.diff(snapshot.tree, tree)));
    const auto time = authorship.time.value_or(now());
    return opened.write({tree,
                         {snapshot.commit},
                         signature_of(authorship.name, time),
                         signature_of("Roost", time),
                         message_of(authorship)});
  });
  // Also with no change, since this may be the second try of one that was not confirmed.
  co_await confirm();
  co_return has_changed;
}

Weight weigh(const Repository& repository, const std::vector<Change>& changes) {
  Weight weight;
  for (const auto& [path, before, after] : changes) {
    weight.files += (after ? 1 : 0) - (before ? 1 : 0);
    weight.bytes +=
        (after ? repository.size_of(after->id) : Bytes{}) - (before ? repository.size_of(before->id) : Bytes{});
  }
  return weight;
}

void Vault::require_room(const Snapshot& snapshot, Weight growth, Bytes pack) {
  const auto since = weigh(snapshot.repository, snapshot.repository.diff(weighed_tree_, snapshot.tree));
  weight_ = {weight_.files + since.files, weight_.bytes + since.bytes};
  weighed_tree_ = snapshot.tree;

  if (growth.files > 0 && weight_.files + growth.files > most_files)
    fail(ErrorKind::too_large, "a vault holds up to {} files", most_files);
  if ((growth.bytes > Bytes{} && weight_.bytes + growth.bytes > quota()) ||
      (pack > Bytes{} && size_below(repository() / "objects") + pack > quota() + quota())) {
    fail(ErrorKind::too_large, "the vault would outgrow {} (memory_quota), or its history twice that",
         to_string(quota()));
  }
}

Task<> Vault::begin_epoch(std::function<void(const Snapshot&, Repository& next)> rewrite, store::Work also) {
  // Whoever holds a lease may ask for another, so the door is shut only at a moment when nobody does.
  Mutex::Guard door;
  while (!door) {
    co_await lease();
    while (leases_ > 0) co_await changed_.wait();
    if (auto turn = co_await opening_.lock(); leases_ == 0 && is_open_) door = std::move(turn);
  }
  const auto next = parts_.folder / fmt::format("epoch-{}.git", standing_.epoch + 1);
  std::vector<std::string> roots;
  const auto change = [&]() -> Task<> {
    // However this ends, the next lease puts the folder in order.
    is_open_ = false;
    co_await offload([&] {
      Repository::create(next);
      write_file(next / "objects/info/alternates", "../../vault.git/objects\n");
      Repository old(repository());
      Repository fresh(next);
      fresh.begin_batch();
      rewrite(Snapshot{old, tip_, old.commit(tip_).tree, standing_.epoch}, fresh);
      for (const auto& id : old.history(tip_)) {
        if (old.commit(id).parents.empty()) roots.push_back(id.str());
      }
    });
    // This copies all that the new history reaches, and nothing else.
    co_await run_git({next, {"repack", "-a", "-d", "-q", "--no-write-bitmap-index"}}, scratch_folder());
    co_await offload([&] {
      remove_durably(next / "objects/info/alternates");
      sync_path(next / "objects/pack");
    });
    if (parts_.confirm_epoch) co_await parts_.confirm_epoch(next, standing_.epoch + 1);
    crash_point("epoch.written");
    const auto retire = [&](Standing& standing) {
      ++standing.epoch;
      standing.must_purge = true;
      standing.retired_roots.insert(standing.retired_roots.end(), roots.begin(), roots.end());
    };
    co_await change_standing(retire, also);
    crash_point("epoch.recorded");
    co_await open();
  };
  co_await uncancellable(change());
}

Task<> Vault::retire() {
  is_retired_ = true;
  co_await opening_.lock();
  while (leases_ > 0) co_await changed_.wait();
  is_open_ = false;
  tip_ = {};
  changed_.notify();
  parts_.drop_derived();
  co_await offload([&] { fs::remove_all(parts_.folder); });
}

Task<> Vault::repack_if_due() {
  if (writes_since_repack_ < most_writes_unpacked) co_return;
  const auto held = co_await lease();
  const auto turn = co_await packing_.lock();
  writes_since_repack_ = 0;
  // Geometric, so that the cost follows what was added and not what there is.
  co_await run_git(
      {repository(), {"-c", "pack.threads=1", "repack", "-d", "-q", "--geometric=2", "--no-write-bitmap-index"}},
      scratch_folder());
}

Bytes Vault::size_on_disk() const {
  return size_below(repository());
}

}  // namespace roost::memory
