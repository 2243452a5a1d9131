#pragma once

#include "memory/timeline/catalog.hpp"
#include "memory/timeline/settings.hpp"

namespace roost::memory::timeline {

/// The notes that are past their time, that nobody has edited, and that their summaries cover.
std::set<std::string> expired_notes(const Catalog& catalog, const Settings& settings, LocalTime now);

/// Removes them, and their summaries' links to them. It is empty if any of those has changed meanwhile.
Edits removal_of(const std::set<std::string>& paths, const Catalog& catalog, const Snapshot& snapshot);

}  // namespace roost::memory::timeline
