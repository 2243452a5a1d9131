#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {

/// An event's {path, old_text, new_text} as the lines of a unified diff, harmless and coloured.
std::vector<std::string> show_change(const Json& change, const Palette& paint);

/// The same for a diff that git made.
std::string show_patch(std::string_view patch, const Palette& paint);

}  // namespace roost::cli
