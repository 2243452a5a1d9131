#include "memory/intake.hpp"

#include "image/archive.hpp"
#include "memory/git_program.hpp"
#include "memory/quarantine.hpp"
#include "memory/view.hpp"

namespace roost::memory {
namespace {

/// What it changes, since it last shared a commit with `known`.
std::vector<Change> net_changes(const Repository& repository, const Oid& commit, const Oid& known) {
  const auto base = repository.merge_base(known, commit);
  return repository.diff(base ? std::optional(repository.commit(*base).tree) : std::nullopt,
                         repository.commit(commit).tree);
}

void screen(const Repository& held, const Arrival& arrival) {
  if (!held.has_commit(arrival.commit)) fail(ErrorKind::invalid, "{} is no commit that was sent", arrival.commit.str());
  const auto known = held.tip().value();
  screen_commits(held, arrival.commit, known, arrival.rules);
  if (arrival.replaces && !held.reaches(arrival.commit, *arrival.replaces))
    fail(ErrorKind::conflict, "memory's history cannot be rewritten; pull, and push again");
}

Oid merge_in(Vault& vault, const Snapshot& snapshot, const Arrival& arrival, const Quarantine& quarantine,
             Reception& reception) {
  if (!arrival.view.empty()) refresh_view(arrival.view, snapshot, arrival.rules.folders);
  auto held = quarantine.open();
  const auto ours = held.tip().value();
  if (held.reaches(ours, arrival.commit)) return snapshot.commit;

  vault.require_room(snapshot, weigh(held, net_changes(held, arrival.commit, ours)),
                     quarantine.size() + (arrival.view.empty() ? Bytes{} : size_below(arrival.view)));
  quarantine.admit();
  crash_point("push.admitted");

  if (arrival.view.empty()) {
    auto merged = merge_commits(snapshot.repository, ours, arrival.commit, arrival.rivals, arrival.earlier);
    reception.conflicts = std::move(merged.conflicts);
    return merged.id;
  }
  Repository view(arrival.view);
  auto merged = merge_commits(view, ours, arrival.commit, arrival.rivals, arrival.earlier);
  reception.conflicts = std::move(merged.conflicts);
  // The vault first: if the view is ahead of it after a crash, the next refresh would undo the changes.
  const auto next = replay(view, ours, arrival.commit, merged.id, snapshot);
  snapshot.repository.set_tip(next);
  view.set_tip(merged.id);
  return next;
}

void keep(const Kept& kept, const Repository& held, const Arrival& arrival, Reception& reception) {
  try {
    const auto changes = net_changes(held, arrival.commit, held.tip().value());
    std::set<std::string> bad;
    for (const auto& change : with_origins(changes)) {
      if (fault_of(held, change, arrival.rules)) bad.insert(change.path);
    }
    // Half of a move would be a deletion.
    for (const auto& [from, to] : moves_in(changes)) {
      if (bad.contains(to)) bad.insert(from);
    }
    reception.bad_paths = {bad.begin(), bad.end()};
    kept.keep_files(arrival.keep_as, held, changes, reception.refusal->what());
    // The files of a repository inside the clone never came.
    reception.is_kept = std::ranges::none_of(
        changes, [](const Change& one) { return one.after && one.after->mode == Mode::submodule; });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then it stays unsaved where it is
  }
}

void keep_aside(const Kept& kept, const Repository& held, const Arrival& arrival) {
  auto changes = net_changes(held, arrival.commit, held.tip().value());
  for (auto& change : changes) change.path.insert(0, arrival.commit.str().substr(0, 7) + "/");
  kept.keep_files(arrival.keep_as, held, changes, "it was in a stash, or on another branch than main");
}

Task<Imported> import_bundle(Vault& vault, const Kept& kept, const Fd& file, Oid commit, bool allows_secrets) {
  const auto held = co_await vault.lease();
  const auto old = vault.tip();
  const Arrival arrival{commit, {.allows_secrets = allows_secrets, .allows_new_roots = true}, Rivals::take_theirs};
  const auto reception = co_await receive(vault, kept, arrival, file);
  if (reception.refusal) fail(ErrorKind::invalid, "nothing was imported: {}", reception.refusal->what());
  co_await vault.confirm();
  co_return co_await vault.read([&](const Snapshot& snapshot) {
    const auto& repository = snapshot.repository;
    const auto tree = repository.commit(commit).tree;
    Imported imported{std::ssize(repository.diff({}, tree))};
    for (const auto& change : repository.diff(repository.commit(old).tree, snapshot.tree)) {
      if (change.before && change.after) imported.replaced.push_back(change.path);
    }
    return imported;
  });
}

Placements place_files(const Snapshot& snapshot, const fs::path& folder, const Rules& rules, Imported& imported) {
  auto& repository = snapshot.repository;
  Placements placements;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const auto path = entry->path().lexically_relative(folder).string();
    if (entry->path().filename() == ".git" || entry->path().filename() == ".gitmodules") {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink()) {
      imported.skipped.push_back(path);
    } else if (entry->is_regular_file()) {
      if (entry->file_size() > static_cast<std::uintmax_t>(largest_file.count))
        fail(ErrorKind::too_large, "nothing was imported: {} is over {}", printable(path, 300),
             to_string(largest_file));
      Change change{path, repository.find(snapshot.tree, path), Entry{repository.write_blob(read_file(entry->path()))}};
      if (change.before && change.before->is_folder()) change.before.reset();
      if (const auto fault = fault_of(repository, change, rules))
        fail(ErrorKind::invalid, "nothing was imported: {}", *fault);
      if (change.before && change.before->id != change.after->id) imported.replaced.push_back(path);
      placements[path] = change.after;
    }
  }
  imported.files = std::ssize(placements);
  return placements;
}

}  // namespace

Task<Reception> receive(Vault& vault, const Kept& kept, Arrival arrival, const Fd& pack) {
  const auto held = co_await vault.lease();
  arrival.rules = vault.complete(std::move(arrival.rules));
  const Quarantine quarantine(arrival.view.empty() ? vault.repository() : arrival.view, vault.scratch_folder());
  Reception reception;
  try {
    co_await quarantine.take(pack);
    if (arrival.is_aside) {
      co_await kept.change(arrival.keep_as, [&] { keep_aside(kept, quarantine.open(), arrival); });
      co_return reception;
    }
    co_await offload([&] { screen(quarantine.open(), arrival); });
    co_await vault.advance(
        [&](const Snapshot& snapshot) { return merge_in(vault, snapshot, arrival, quarantine, reception); });
    reception.taken = arrival.commit;
    co_return reception;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    reception.refusal = error;
  }
  const auto kind = reception.refusal->kind();
  if (!arrival.keep_as.empty() && !arrival.is_aside && (kind == ErrorKind::forbidden || kind == ErrorKind::too_large))
    co_await kept.change(arrival.keep_as, [&] { keep(kept, quarantine.open(), arrival, reception); });
  co_return reception;
}

Task<Imported> import_file(Vault& vault, const Kept& kept, const Fd& file, bool allows_secrets) {
  if (const auto commit = read_bundle_header(file))
    co_return co_await import_bundle(vault, kept, file, *commit, allows_secrets);

  const auto held = co_await vault.lease();
  const auto rules = vault.complete({.allows_secrets = allows_secrets});
  Imported imported;
  co_await vault.advance([&](const Snapshot& snapshot) {
    const ScratchFolder scratch(vault.scratch_folder());
    const auto folder = scratch.path() / "files";
    fs::create_directory(folder);
    image::unpack_tar(file.get(), folder, vault.quota());

    auto& repository = snapshot.repository;
    repository.begin_batch();
    const auto tree = repository.apply(snapshot.tree, place_files(snapshot, folder, rules, imported));
    if (tree == snapshot.tree) return snapshot.commit;
    vault.require_room(snapshot, weigh(repository, repository.diff(snapshot.tree, tree)));
    return repository.write({tree,
                             {snapshot.commit},
                             signature_of("Owner"),
                             signature_of("Roost"),
                             fmt::format("Import {} files\n", imported.files)});
  });
  co_await vault.confirm();
  co_return imported;
}

}  // namespace roost::memory
