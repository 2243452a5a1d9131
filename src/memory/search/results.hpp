#pragma once

// What can be asked of a vault's notes, and the answers.

#include "http/url.hpp"
#include "memory/folders.hpp"
#include "memory/search/dates.hpp"
#include "store/database.hpp"

namespace roost::memory {

/// Whose vault, and how much of it. No answer depends on a file outside those folders.
struct Reach {
  UserId owner;
  Folders folders;
};

struct Query {
  std::string text;
  std::string folder;
  std::string type;
  std::optional<Period> period;  ///< A note with no date is in none.
  std::size_t skip = 0;
  std::size_t limit = 10;

  /// From q, folder, type, since, until, after and limit. Any `q` will do; for the others it throws `invalid`.
  static Query parse(const http::Query& fields);
};

struct Hit {
  std::string path;
  int line = 1;
  double score = 0;
  std::string snippet;
};
BOOST_DESCRIBE_STRUCT(Hit, (), (path, line, score, snippet))

struct Shown {
  std::string path;
  std::string text;  ///< As UTF-8, however it was saved.
};
BOOST_DESCRIBE_STRUCT(Shown, (), (path, text))

struct Reference {
  std::optional<std::string> path;  ///< The other end, unless the link is broken.
  int line = 1;                     ///< In the note that has the link.
  std::string target;
};
BOOST_DESCRIBE_STRUCT(Reference, (), (path, line, target))

struct Links {
  std::string path;
  std::vector<Reference> links;
  std::vector<Reference> backlinks;
};
BOOST_DESCRIBE_STRUCT(Links, (), (path, links, backlinks))

struct Problem {
  std::string path;
  int line = 1;
  std::string kind;  ///< broken_link, front_matter, duplicate_id or conflict.
  std::string message;
};
BOOST_DESCRIBE_STRUCT(Problem, (), (path, line, kind, message))

// For a terminal or a model.
std::string to_text(const std::vector<Hit>& hits);
std::string to_text(const Links& links);
std::string to_text(const std::vector<Problem>& problems);

}  // namespace roost::memory
