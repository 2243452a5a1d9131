#pragma once

// Keeping entities and workstreams up to date. The model reads strangers' mail, so it cannot write a note: it names
// facts, and Roost adds each as a line that cites its day. Only such lines are ever taken out again.

#include "memory/timeline/pages.hpp"
#include "memory/vault.hpp"

namespace roost::memory::timeline {

struct Update {
  std::string path;
  std::vector<std::string> facts;
  std::vector<std::string> outdated;
  std::optional<std::string> state;  ///< The folder that a workstream belongs in now.
};
BOOST_DESCRIBE_STRUCT(Update, (), (path, facts, outdated, state))

struct Subjects {
  std::map<std::string, Oid> blobs;
  std::string text;  ///< For the model: the notes that the news may bear on, and the paths of others.
};

Subjects find_subjects(const Snapshot& snapshot, std::string_view news, std::size_t limit);

/// Leaves alone each note that has changed since `seen`.
Edits edits_for(const std::vector<Update>& updates, const Period& day, const Subjects& seen, const Snapshot& snapshot,
                const Secrets& secrets);

}  // namespace roost::memory::timeline
