#pragma once

// What may enter a vault.

#include "memory/folders.hpp"
#include "memory/repository.hpp"

namespace roost::memory {

inline constexpr Bytes largest_file = mebibytes(32);

struct Rules {
  Folders folders;
  bool allows_secrets = false;
  bool allows_new_roots = false;  ///< A history that did not begin in this vault.

  // The vault fills these in.
  std::vector<std::string> known_secrets;
  std::vector<std::string> retired_roots;
};

/// Why no file may have that path, if so.
std::optional<std::string> path_fault(std::string_view path);

/// "a.md, line 3, holds an AWS access key", for the first that `old_bytes` did not hold too.
std::optional<std::string> secret_fault(std::string_view name, std::string_view bytes, std::string_view old_bytes,
                                        const Rules& rules);

std::optional<std::string> fault_of(const Repository& repository, const Change& change, const Rules& rules);

/// A file that was only moved gets its old self as `before`, so that what it held is not taken for new.
std::vector<Change> with_origins(std::vector<Change> changes);

/// Throws for the first fault in any commit that `pushed` reaches and `known` does not: `gone` if they do not belong to
/// this history, and otherwise `forbidden` or `too_large`.
void screen_commits(const Repository& repository, const Oid& pushed, const Oid& known, const Rules& rules);

}  // namespace roost::memory
