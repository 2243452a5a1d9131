#include "memory/timeline/catalog.hpp"

#include "base/digest.hpp"
#include "memory/timeline/pages.hpp"

namespace roost::memory::timeline {
namespace {

using store::Transaction;

std::string text_of(const std::optional<Oid>& blob) {
  return blob ? blob->str() : "";
}

}  // namespace

const Card* Catalog::find(const std::string& path) const {
  const auto found = cards_.find(path);
  return found == cards_.end() || found->second.blob.empty() ? nullptr : &found->second;
}

bool Catalog::is_current(const Snapshot& snapshot, const std::string& path) const {
  const auto* card = find(path);
  return snapshot.epoch == epoch_ && text_of(snapshot.id_of(path)) == (card != nullptr ? card->blob : "");
}

void Catalog::settle(const std::string& path, const std::string& summary) {
  auto& card = cards_.at(path);
  if (std::erase(card.owed, summary) > 0) unsaved_.insert(path);
  if (card.blob.empty() && card.owed.empty()) drop(path);
}

void Catalog::drop(const std::string& path) {
  unsaved_.insert(path);
  cards_.erase(path);
}

Catalog::Blobs Catalog::changes_in(const Snapshot& snapshot, const std::optional<Oid>& since) const {
  Blobs blobs;
  if (since) {
    for (const auto& change : snapshot.repository.diff(snapshot.repository.commit(*since).tree, snapshot.tree))
      blobs[change.path] = change.after && !change.after->is_folder() ? std::optional(change.after->id) : std::nullopt;
  } else {
    for (const auto& [path, card] : cards_) blobs[path] = std::nullopt;
    for (const char* folder : {"comms", "timeline"}) {
      for (const auto& file : snapshot.files(folder)) blobs[file.path] = file.id;
    }
  }
  std::erase_if(blobs, [&](const auto& one) {
    const auto* card = find(one.first);
    return text_of(one.second) == (card != nullptr ? card->blob : "") || !Period::of(one.first);
  });
  return blobs;
}

std::set<std::string> Catalog::own_among(const Snapshot& snapshot, const std::optional<Oid>& since, Blobs blobs) const {
  std::set<std::string> own;
  std::erase_if(blobs, [](const auto& one) { return !one.second; });
  if (blobs.empty()) return own;
  const auto history = snapshot.repository.history(snapshot.commit, since);
  for (auto id = history.rbegin(); id != history.rend() && !blobs.empty(); ++id) {
    const auto commit = snapshot.repository.commit(*id);
    if (commit.parents.size() > 1) continue;
    const bool is_own = commit.author.name == own_author || commit.message.starts_with(turn_subject);
    for (const auto& change : snapshot.repository.changes_of(commit)) {
      const auto wanted = blobs.find(change.path);
      if (wanted == blobs.end() || !change.after || change.after->id != wanted->second) continue;
      // Where older history was dropped, only the card remembers.
      const auto* card = commit.parents.empty() ? find(change.path) : nullptr;
      if (is_own || (card != nullptr && !card->is_edited)) own.insert(change.path);
      blobs.erase(wanted);
    }
  }
  return own;
}

void Catalog::take_in(const Snapshot& snapshot) {
  const bool can_go_on = commit_ && epoch_ == snapshot.epoch && snapshot.repository.has_commit(*commit_);
  const auto since = can_go_on ? commit_ : std::nullopt;
  const auto changes = changes_in(snapshot, since);
  const auto own = own_among(snapshot, since, changes);
  std::map<std::string, Contents> pages;
  for (const auto& [path, blob] : changes) {
    if (blob && !is_within(path, "comms")) pages[path] = read_page(snapshot.repository.blob(*blob));
  }
  for (const auto& [path, blob] : changes) {
    const bool is_new = !cards_.contains(path);
    const auto digest = pages.contains(path) ? sha256(join(pages[path].passages, "\n")).substr(0, 16) : "";
    auto& card = cards_[path];
    for (const auto& parent : Period::of(path).value().parents()) {
      const auto summary = parent.path();
      // A timeline that is imported brings its summaries with it.
      const bool came_with_it =
          is_new && pages.contains(summary) && std::ranges::count(pages[summary].sources, path) > 0;
      if (digest != card.digest && !came_with_it && std::ranges::count(card.owed, summary) == 0)
        card.owed.push_back(summary);
    }
    card = {text_of(blob), digest, !own.contains(path), card.owed};
    unsaved_.insert(path);
    if (!blob && card.owed.empty()) drop(path);
  }
  commit_ = snapshot.commit;
  epoch_ = snapshot.epoch;
}

Task<> Catalog::refresh() {
  if (!is_loaded_) {
    co_await database_.read([&](Transaction& sql) {
      for (const auto& row : sql.query("SELECT path, card FROM timeline_cards WHERE owner_id = ?", vault_.owner()))
        cards_[row.get<std::string>(0)] = row.get<Card>(1);
    });
    is_loaded_ = true;
  }
  if (!vault_.is_open() || commit_ != vault_.tip())
    co_await vault_.read([&](const Snapshot& snapshot) { take_in(snapshot); });
  co_await save();
}

Task<> Catalog::save() {
  if (unsaved_.empty()) co_return;
  co_await database_.write([&](Transaction& sql) {
    for (const auto& path : unsaved_) {
      sql.execute("DELETE FROM timeline_cards WHERE owner_id = ? AND path = ?", vault_.owner(), path);
      if (const auto found = cards_.find(path); found != cards_.end()) {
        sql.execute("INSERT INTO timeline_cards (owner_id, path, card) VALUES (?, ?, ?)", vault_.owner(), path,
                    found->second);
      }
    }
  });
  unsaved_.clear();
}

}  // namespace roost::memory::timeline
