#pragma once

// Making a history without something: a note, a text, or its oldest commits. All of it blocks.

#include "memory/vault.hpp"

namespace roost::memory {

/// Finds a text as files hold it: in UTF-8, either form of its accents, UTF-16 or Windows-1252, with ASCII letters of
/// either case, and with any white space where it has some. Its start counts too, where a summary has cut it short.
class Needle {
 public:
  /// Throws `invalid`, and never quotes it.
  explicit Needle(const std::string& text);

  std::string replace_in(std::string_view bytes, std::string_view replacement = "[forgotten]") const;
  bool is_in(std::string_view bytes) const { return replace_in(bytes) != bytes; }

 private:
  struct Form {
    const char* encoding;
    std::vector<std::string> words;
    std::vector<std::string> spaces;

    std::size_t end_of_match(std::string_view text, std::size_t start) const;
  };

  std::vector<Form> forms_;
};

/// It has one of the two. A path is a note's or a folder's.
struct Target {
  std::optional<std::string> path;
  std::optional<std::string> text;
};
BOOST_DESCRIBE_STRUCT(Target, (), (path, text))

struct Findings {
  std::vector<std::string> paths;       ///< Of the files that have it now.
  std::vector<std::string> past_paths;  ///< Of those that only had it; for a note, its earlier names too.
  std::int64_t commits = 0;             ///< That brought it in or changed it.
  std::int64_t messages = 0;            ///< Of other commits too, that hold it.
  std::set<std::string> spoken_of;      ///< The files of the commits with those messages.

  bool is_empty() const { return commits == 0 && messages == 0; }
};
BOOST_DESCRIBE_STRUCT(Findings, (), (paths, past_paths, commits, messages))

class Erasure {
 public:
  explicit Erasure(const Target& target);

  Findings survey(const Snapshot& snapshot);

  /// Surveys again, and writes what is left.
  void rewrite(const Snapshot& snapshot, Repository& next);

  /// What becomes of a file from elsewhere: its path and its bytes, or nothing.
  std::optional<std::pair<std::string, std::string>> clean(const std::string& path, std::string_view bytes) const;

 private:
  bool is_in(const Repository& repository, const std::string& path, const std::optional<Entry>& entry);
  void follow_renames(const Repository& repository, const std::vector<Change>& changes);
  std::string clean_path(const std::string& path);
  Placements clean(const Repository& old, Repository& next, const std::vector<Change>& changes);
  void clean(Commit& commit, bool touched_it) const;

  std::optional<std::string> path_;
  std::optional<Needle> needle_;  ///< For a path, it is that, and only messages are searched.
  std::set<std::string> earlier_names_;
  std::set<std::pair<std::string, Oid>> earlier_versions_;
  std::map<Oid, bool> holds_it_;
  std::map<std::string, std::string> new_paths_;
  std::set<std::string> taken_paths_;
};

/// The last commit on main's own line from before that time, if it has a parent.
std::optional<Oid> last_commit_before(const Snapshot& snapshot, Time time);

/// The same files, with a history that begins at `first`.
void cut_history(const Snapshot& snapshot, Repository& next, const Oid& first);

}  // namespace roost::memory
