#include "usage/csv.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace roost::usage {
namespace {

/// Spreadsheets in East Asian locales take the wide forms too.
bool begins_formula(std::string_view text) {
  constexpr std::array<std::string_view, 8> signs{"=", "+", "-", "@", "＝", "＋", "－", "＠"};
  text.remove_prefix(std::min(text.find_first_not_of(" \""), text.size()));
  return std::ranges::any_of(signs, [&](std::string_view sign) { return text.starts_with(sign); });
}

}  // namespace

std::string csv_text(std::string_view text) {
  const auto line = printable(text);
  std::string cell = "\"";
  for (std::size_t at = 0; at < line.size(); ++at) {
    // Where the locale's separator is a semicolon, a cell begins after each one, whatever the quotes say.
    if ((at == 0 || line[at - 1] == ';') && begins_formula(std::string_view(line).substr(at))) cell += '\'';
    cell.append(line[at] == '"' ? 2 : 1, line[at]);
  }
  return cell + '"';
}

}  // namespace roost::usage
