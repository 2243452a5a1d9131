#include "memory/view.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t most_loose_files = 20;

Oid carry(const Repository& from, Repository& to, const std::optional<Oid>& tree, const std::vector<Change>& changes) {
  if (changes.size() > most_loose_files) to.begin_batch();
  Placements placements;
  for (const auto& change : changes) {
    if (change.after) to.write_blob(from.blob(change.after->id));
    placements[change.path] = change.after;
  }
  std::vector<std::string> displaced;
  return to.apply(tree, placements, &displaced);
}

/// From the view's files to the vault's.
std::vector<Change> differences(const Repository& view, const std::optional<Oid>& view_tree, const Snapshot& vault,
                                const Folders& folders) {
  std::vector<Change> changes;
  for (const auto& folder : folders.names) {
    const auto list = [&](const Repository& repository, const std::optional<Entry>& entry) {
      Placements files;
      if (!entry || !entry->is_folder()) return files;
      for (const auto& file : repository.diff({}, entry->id)) files[folder + "/" + file.path] = file.after;
      return files;
    };
    const auto seen = view_tree ? view.find(*view_tree, folder) : std::nullopt;
    const auto real = vault.repository.find(vault.tree, folder);
    if (seen == real) continue;
    auto before = list(view, seen);
    for (const auto& [path, entry] : list(vault.repository, real)) {
      if (const auto old = before.extract(path); !old || old.mapped() != entry) changes.push_back({path, {}, entry});
    }
    for (const auto& [path, entry] : before) changes.push_back({path});
  }
  return changes;
}

}  // namespace

Oid refresh_view(const fs::path& view, const Snapshot& vault, const Folders& folders) {
  if (!fs::exists(view / "HEAD")) Repository::create(view);
  Repository opened(view);
  const auto tip = opened.tip();
  const auto old_tree = tip ? std::optional(opened.commit(*tip).tree) : std::nullopt;
  Commit commit{carry(vault.repository, opened, old_tree, differences(opened, old_tree, vault, folders)),
                {},
                signature_of("Roost"),
                signature_of("Roost"),
                "Take in what others wrote\n"};
  if (commit.tree == old_tree) return *tip;
  if (tip) commit.parents = {*tip};
  if (!tip) commit.message = fmt::format("Begin with {}\n\nEpoch: {}\n", join(folders.names, ", "), vault.epoch);
  const auto next = opened.write(commit);
  opened.set_tip(next);
  return next;
}

Oid replay(const Repository& view, const Oid& from, const Oid& pushed, const Oid& to, const Snapshot& vault) {
  auto& real = vault.repository;
  auto tip = vault.commit;
  auto tree = vault.tree;
  const auto add = [&](Commit commit, const std::vector<Change>& changes) {
    commit.tree = carry(view, real, tree, changes);
    commit.parents = {tip};
    commit.committer = signature_of("Roost");
    if (std::exchange(tree, commit.tree) != commit.tree) tip = real.write(commit);
  };

  Placements wanted;
  for (const auto& change : view.diff(view.commit(from).tree, view.commit(to).tree)) wanted[change.path] = change.after;
  auto last = view.commit(pushed);
  for (const auto& id : view.history(pushed, from)) {
    const auto commit = view.commit(id);
    const auto changes = view.changes_of(commit);
    const auto applies = [&](const Change& change) { return real.find(tree, change.path) == change.before; };
    if (commit.parents.size() != 1 || !std::ranges::all_of(changes, applies)) {
      if (commit.parents.size() == 1) last = commit;
      continue;
    }
    add(commit, changes);
    for (const auto& change : changes) wanted.emplace(change.path, view.find(view.commit(to).tree, change.path));
  }
  std::vector<Change> rest;
  for (const auto& [path, entry] : wanted)
    rest.push_back({path, {}, entry && !entry->is_folder() ? entry : std::nullopt});
  add(last, rest);
  return tip;
}

}  // namespace roost::memory
