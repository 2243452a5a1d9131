#pragma once

// Commits from outside: a push, an imported bundle, or a bundle that someone else put in the object store.

#include "memory/kept.hpp"
#include "memory/vault.hpp"

namespace roost::memory {

struct Arrival {
  Oid commit;
  Rules rules;
  Rivals rivals = Rivals::keep_both;
  std::optional<Oid> replaces;  ///< For a push to main itself: the commit that it must descend from.
  fs::path view;                ///< For a sender that is limited to some folders.
  std::string keep_as;          ///< Where its files are kept if it is refused; empty if the sender has them safe.
  std::optional<Oid> earlier;   ///< The last commit that was taken from this sender.
  bool is_aside = false;        ///< It is not for the vault, and its files are only to be kept.
};

struct Reception {
  std::optional<Oid> taken;
  std::vector<std::string> conflicts;
  std::optional<Error> refusal;
  bool is_kept = false;
  std::vector<std::string> bad_paths;  ///< Without them, the refused commit's files would pass.
};

/// Checks the pack, from the file's present offset, and merges the commit into the vault.
Task<Reception> receive(Vault& vault, const Kept& kept, Arrival arrival, const Fd& pack);

/// A vault's folder, as anyone may have filled it, in one commit. Files of the same paths are replaced.
struct Imported {
  std::int64_t files = 0;
  std::vector<std::string> replaced;
  std::vector<std::string> skipped;  ///< Links.
};
BOOST_DESCRIBE_STRUCT(Imported, (), (files, replaced, skipped))

/// From a tar archive or a git bundle.
Task<Imported> import_file(Vault& vault, const Kept& kept, const Fd& file, bool allows_secrets);

}  // namespace roost::memory
