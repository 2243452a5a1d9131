#pragma once

// What checks and people have said about a pull request, in words for an agent.

#include <set>

#include "project/github/github.hpp"

namespace roost::project::github {

struct Remark {
  std::string key;       ///< The same each time that it is read.
  std::string headline;  ///< One line. It is empty for what must not be passed on.
  std::string quote;     ///< Others' text, of bounded size, with "> " before each line.
};

/// Failed checks of `commit`, reviews, and comments, but for those that are `known`. A person's are passed on only if
/// they can write to the repository. It gives up to ten to pass on, and leaves the rest for the next call.
Task<std::vector<Remark>> read_feedback(Client& client, Remote remote, std::int64_t number, std::string commit,
                                        std::set<std::string> known);

}  // namespace roost::project::github
