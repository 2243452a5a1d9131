#pragma once

// What a machine that is limited to some folders clones: a repository of its own, which shares no object store and no
// history with the vault, and so can give away nothing else. All of it blocks.

#include "memory/vault.hpp"

namespace roost::memory {

/// Makes the view if it is missing, and brings its files in line with the snapshot's. Gives its tip.
Oid refresh_view(const fs::path& view, const Snapshot& vault, const Folders& folders);

/// The view was fresh at `from`, and `to` merges `pushed` into that. Gives a commit of the vault that has the same
/// changes. It repeats each pushed commit that applies as it is, and makes one more of the rest.
Oid replay(const Repository& view, const Oid& from, const Oid& pushed, const Oid& to, const Snapshot& vault);

}  // namespace roost::memory
