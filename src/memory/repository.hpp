#pragma once

// A bare git repository with one branch, main. All of it blocks, and each thread opens its own.

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace roost::memory {

struct Oid {
  std::array<unsigned char, 20> bytes{};

  /// Nothing unless it is 40 hex digits.
  static std::optional<Oid> parse(std::string_view text);
  std::string str() const;
  auto operator<=>(const Oid&) const = default;
};

enum class Mode { folder = 0040000, file = 0100644, program = 0100755, link = 0120000, submodule = 0160000 };

struct Entry {
  Oid id;
  Mode mode = Mode::file;

  bool is_folder() const { return mode == Mode::folder; }
  bool operator==(const Entry&) const = default;
};

struct Change {
  std::string path;
  std::optional<Entry> before;
  std::optional<Entry> after;
};

/// By path: what is to be there, if anything.
using Placements = std::map<std::string, std::optional<Entry>>;

struct Signature {
  std::string name;
  std::string email;
  Time time;
  int offset_minutes = 0;
};

struct Commit {
  Oid tree;
  std::vector<Oid> parents;
  Signature author;
  Signature committer;
  std::string message;
};

class Repository {
 public:
  static void create(const fs::path& folder);

  /// It also finds objects in `more_objects`.
  explicit Repository(const fs::path& folder, const fs::path& more_objects = {});
  Repository(Repository&&) noexcept;
  ~Repository();

  /// For many writes: they gather in RAM and reach the disk as packs, by set_tip() at the latest.
  void begin_batch();

  std::optional<Oid> tip() const;

  /// When it returns, the commit and all that it needs are on disk.
  void set_tip(const Oid& commit);

  bool has_commit(const Oid& id) const;
  Commit commit(const Oid& id) const;
  Oid write(const Commit& commit);

  /// Those that `tip` reaches and `known` does not, each after its parents.
  std::vector<Oid> history(const Oid& tip, const std::optional<Oid>& known = {}) const;
  std::optional<Oid> merge_base(const Oid& one, const Oid& other) const;
  bool reaches(const Oid& tip, const Oid& commit) const;

  std::string blob(const Oid& id) const;
  Bytes size_of(const Oid& id) const;
  Oid write_blob(std::string_view bytes);

  std::map<std::string, Entry> entries(const std::optional<Oid>& tree) const;
  std::optional<Entry> find(const Oid& tree, const std::string& path) const;

  /// The files that differ, at a cost that grows only with the folders that do. An empty folder counts as a file.
  /// Throws `too_large` for trees that unfold without end. `new_trees` gets each folder of `to` that differs.
  std::vector<Change> diff(const std::optional<Oid>& from, const std::optional<Oid>& to,
                           std::set<Oid>* new_trees = nullptr) const;

  /// What a commit changed from its first parent.
  std::vector<Change> changes_of(const Commit& commit, std::set<Oid>* new_trees = nullptr) const;

  /// Gives the new tree. Where a file and a folder claim one name it throws `conflict`; or, with `displaced`, gives the
  /// file another name and adds that there.
  Oid apply(const std::optional<Oid>& tree, const Placements& placements,
            std::vector<std::string>* displaced = nullptr);

  void write_pack(const std::set<Oid>& objects, int output) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// From the old path to the new, for each file that was moved with no change.
std::map<std::string, std::string> moves_in(const std::vector<Change>& changes);

/// "a/b.md" gives "a/b (conflict 1a2b3c4).md".
std::string conflict_name(const std::string& path, const Oid& id);

}  // namespace roost::memory
