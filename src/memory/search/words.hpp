#pragma once

// Text as the terms that are indexed and looked for.

#include <string>
#include <string_view>
#include <vector>

namespace roost::memory {

/// Chinese, Japanese and Korean give a term for each two neighbouring characters. A note gives one for each character
/// too, and a query only where pairs would not do.
enum class Side { note, query };

/// In order. A term holds no space and no ASCII punctuation but the mark of a minor one.
std::vector<std::string> terms_of(std::string_view text, Side side = Side::note);

/// Begins a term that is not a word of weight, such as "the".
inline constexpr char minor_mark = '_';

inline bool is_minor(std::string_view term) {
  return term.starts_with(minor_mark);
}

}  // namespace roost::memory
