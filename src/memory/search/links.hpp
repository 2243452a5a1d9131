#pragma once

#include "memory/search/index.hpp"
#include "memory/search/results.hpp"

namespace roost::memory {

/// The names of notes and the links between them, as if there were only those in the folders.
class Graph {
 public:
  Graph(Index& index, const Folders& folders) : index_(index), folders_(folders) {}

  /// By its path, or as a link would name it. Throws `not_found`.
  Slot find(std::string_view name) const;

  Links links_of(Slot note) const;

  /// By path and line.
  std::vector<Problem> lint() const;

 private:
  /// The files that share a name, by their paths written backwards, so that those with one ending are together.
  using Places = std::multimap<std::string, std::pair<Naming, Slot>>;

  const Places& places_of(std::string_view leaf) const;
  const std::string& path_of(Slot slot) const { return index_.cards().at(slot).path; }
  std::vector<std::pair<Naming, Slot>> called(std::string_view key) const;
  std::optional<Slot> resolve(std::string_view target, const std::string& from) const;
  void find_broken_links(std::vector<Problem>& problems) const;
  void find_duplicate_ids(std::vector<Problem>& problems) const;

  Index& index_;
  const Folders& folders_;
  mutable std::map<std::string, Places> places_;
};

/// A path within the vault, from one that may begin with /memory.
std::string path_in_vault(std::string_view path);

}  // namespace roost::memory
