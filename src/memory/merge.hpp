#pragma once

// Merging that never stops for a person and never loses a line.

#include "memory/repository.hpp"

namespace roost::memory {

/// In the line that stands between the two sides of a conflict.
inline constexpr std::string_view conflict_mark = "conflict: another writer had this instead";

struct MergedText {
  std::string text;
  bool has_conflict = false;
};

/// Lines that both added at one place follow each other. Where both changed the same lines, ours come first, and theirs
/// between two comments.
MergedText merge_text(std::string base, std::string ours, std::string theirs);

struct Merged {
  Oid id;
  std::vector<std::string> conflicts;
};

/// What becomes of a file that both sides made.
enum class Rivals { keep_both, take_theirs };

/// Gives a tree. A file that one side changed and the other removed stays. One that is not text is kept twice.
Merged merge_trees(Repository& repository, const std::optional<Oid>& base, const Oid& ours, const Oid& theirs,
                   Rivals rivals = Rivals::keep_both);

/// Gives a commit that has both: one of the two, if it can. `earlier` is the last that their sender had merged: if
/// they have amended that since, only the amendment is new.
Merged merge_commits(Repository& repository, const Oid& ours, const Oid& theirs, Rivals rivals = Rivals::keep_both,
                     const std::optional<Oid>& earlier = {});

Signature signature_of(const std::string& name, Time time = now());

}  // namespace roost::memory
