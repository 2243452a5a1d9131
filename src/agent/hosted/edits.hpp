#pragma once

// What the tools for a machine's files and those for memory's notes share.

#include "agent/hosted/tool.hpp"

namespace roost::agent {

/// Stored before a file is written, so that the run after a crash can tell what became of that.
struct Change {
  std::string before;  ///< A hash, as the next.
  std::string after;
  std::optional<std::string> old_text;
};
BOOST_DESCRIBE_STRUCT(Change, (), (before, after, old_text))

/// Whether an earlier run of this call has made its change. Throws if the file does not show.
bool is_changed_already(const Use& use, const std::string& hash);

/// The lines that the input's `offset` and `limit` ask for, as far as they fit a result.
std::string page_of(std::string_view text, Peek input);

/// With the input's `new_text` in the place of its `old_text`. Throws `invalid`, in words for the model.
std::string edited_text(const std::string& text, Peek input);

Diff diff_of(Peek input, const char* old_field, const char* new_field);

}  // namespace roost::agent
