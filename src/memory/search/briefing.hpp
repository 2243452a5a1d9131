#pragma once

#include "memory/vault.hpp"

namespace roost::memory {

/// What an agent should know before it looks: who the user is, the active workstreams and the latest of the timeline.
/// A short text for each that there is. It reads a few dozen files, and no index.
std::vector<std::string> briefing_of(const Snapshot& snapshot, const Folders& folders);

}  // namespace roost::memory
