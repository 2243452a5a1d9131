#pragma once

#include <string>
#include <string_view>

namespace roost::usage {

/// Anyone's text as one cell of RFC 4180, in a form that no spreadsheet takes for a formula.
std::string csv_text(std::string_view text);

}  // namespace roost::usage
