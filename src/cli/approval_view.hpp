#pragma once

// An approval here is the `approval.requested` event, or the API's item with its id as `approval`.

#include <string>
#include <vector>

#include "base/async.hpp"
#include "base/json.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {

/// Whole lines: its question, and then its details.
std::string show_approval(const Json& approval, const Palette& paint);

/// Whole lines, with all that a yes allows: nothing is cut short, and no character stays invisible.
std::string show_details(const Json& approval, const Palette& paint);

/// The commands that answer it, as a sentence.
std::string how_to_answer(const Json& approval);

/// Oldest first.
Task<std::vector<Json>> open_approvals(std::string session);

}  // namespace roost::cli
