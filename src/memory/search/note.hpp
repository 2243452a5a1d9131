#pragma once

// What a note says of itself. No text is refused: what cannot be read is a flaw, and the rest still counts.

#include "memory/search/dates.hpp"

namespace roost::memory {

struct Flaw {
  int line = 1;
  std::string kind;
  std::string message;
};

struct Link {
  int line = 1;
  std::string target;  ///< Without its label and heading.
};

struct FrontMatter {
  int lines = 0;  ///< With its fences.
  std::string id;
  std::string type;
  std::string title;
  std::vector<std::string> aliases;
  std::optional<Period> period;
  std::vector<Flaw> flaws;
};

/// Of decoded text, as the next.
FrontMatter read_front_matter(std::string_view text);

/// `[[target]]`, also in the front matter, and Markdown's links to files. What is in code is not a link.
std::vector<Link> find_links(std::string_view text, int front_matter_lines);

}  // namespace roost::memory
