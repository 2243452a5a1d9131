#pragma once

// The `git` program, for what crosses a trust boundary or takes long: packs, bundles and transport.

#include "base/process.hpp"
#include "base/stream.hpp"
#include "memory/repository.hpp"

namespace roost::memory {

struct GitCall {
  fs::path repository;  ///< Empty for a command that needs none.
  Arguments arguments;
  int input = -1;
  Arguments environment;
};

/// Gives what it printed, as a file with no name in `scratch`. It reads none of this host's git settings.
Task<Fd> run_git(GitCall call, fs::path scratch);

/// A file with no name, so that neither a crash nor an erasure has to think of it.
Fd nameless_file(const fs::path& folder);

/// Keeps all of `source` in such a file, and gives it at its start. Throws `too_large`.
Task<Fd> spool(ByteSource& source, fs::path folder, Bytes limit);

/// The commit of a bundle's main branch, or else of its HEAD or its first ref. It leaves the file at the start of the
/// pack. Nothing if it is no bundle.
std::optional<Oid> read_bundle_header(const Fd& bundle);

/// A bundle of what main has and `since` has not, at a cost that grows only with that. False, and nothing is written,
/// if that is so much that a full bundle would do as well.
bool write_increment(const Repository& repository, const Oid& since, const Oid& tip, const Fd& output);

}  // namespace roost::memory
