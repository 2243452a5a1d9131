#pragma once

// Looks inside one note for the place that answers a query.

#include <string>
#include <string_view>
#include <vector>

namespace roost::memory {

struct Term {
  std::string text;
  double weight = 0;  ///< The fewer notes have it, the more.
};

struct Passage {
  int line = 0;          ///< The best one in it. 0 if the note has no term in its text.
  double cover = 0;      ///< The weight of the terms in the best three neighbouring lines.
  double pairs = 0;      ///< Of those that stand together, as they do in the query.
  double with_time = 0;  ///< Of those in the best line that says when.
};

/// `terms` are a note's, as the index has them.
Passage best_passage(std::string_view terms, const std::vector<Term>& wanted);

/// That line and, if it is short, those that follow. Of a long line, the part with the terms.
std::string snippet_at(const std::vector<std::string_view>& lines, int line, const std::vector<Term>& wanted);

/// A term of at least this size is likely to be the root of those that begin with it.
inline constexpr std::size_t shortest_root = 4;

}  // namespace roost::memory
