#include "memory/timeline/retention.hpp"

#include "memory/timeline/pages.hpp"

namespace roost::memory::timeline {
namespace {

/// Days go a month at a time, and so on, so that a summary is seldom rewritten for it.
LocalTime ages_from(const Period& period) {
  const auto parents = period.parents();
  return parents.empty() ? period.end() : parents.back().end();
}

/// A summary that someone has edited keeps its links, so it keeps its sources.
bool is_held(const Catalog& catalog, const Period& period) {
  return std::ranges::any_of(period.parents(), [&](const Period& parent) {
    const auto* card = catalog.find(parent.path());
    return card != nullptr && card->is_edited;
  });
}

void unlink(Contents& summary, const Period& period, const std::string& path) {
  summary.is_pruned = true;
  std::erase(summary.sources, path);
  if (period.level == Level::monthly && std::ranges::count(summary.aliases, path) == 0) summary.aliases.push_back(path);
}

}  // namespace

std::set<std::string> expired_notes(const Catalog& catalog, const Settings& settings, LocalTime now) {
  std::set<std::string> expired;
  std::set<std::string> needed;
  for (const auto& [path, card] : catalog.cards()) {
    const auto period = Period::of(path).value();
    if (!card.owed.empty()) {
      // Nothing is made from a week, so it stays until its days are in their months.
      for (const auto& parent : period.parents()) needed.insert(parent.path());
      continue;
    }
    const auto retention = settings.retention(period.level);
    if (retention && ages_from(period) + *retention <= now && !card.is_edited && !is_held(catalog, period))
      expired.insert(path);
  }
  for (const auto& path : needed) expired.erase(path);
  std::erase_if(expired, [&](const std::string& path) {
    return is_within(path, "comms") && catalog.find(raw_path_of(path)) != nullptr &&
           !expired.contains(raw_path_of(path));
  });
  return expired;
}

Edits removal_of(const std::set<std::string>& paths, const Catalog& catalog, const Snapshot& snapshot) {
  Edits edits;
  std::map<std::string, Contents> summaries;
  for (const auto& path : paths) {
    if (!catalog.is_current(snapshot, path)) return {};
    edits[path] = std::nullopt;
    for (const auto& parent : Period::of(path).value().parents()) {
      const auto summary = parent.path();
      if (paths.contains(summary) || catalog.find(summary) == nullptr) continue;
      if (!summaries.contains(summary)) {
        if (!catalog.is_current(snapshot, summary)) return {};
        summaries[summary] = read_page(snapshot.read(summary).value());
      }
      unlink(summaries[summary], parent, path);
    }
  }
  for (const auto& [path, contents] : summaries) edits[path] = summary_text(Period::of(path).value(), contents);
  return edits;
}

}  // namespace roost::memory::timeline
