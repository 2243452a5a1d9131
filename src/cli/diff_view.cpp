#include "cli/diff_view.hpp"

#include <algorithm>
#include <span>

#include "cli/fields.hpp"

namespace roost::cli {
namespace {

using Lines = std::span<const std::string_view>;

struct Edit {
  char sign;
  std::string_view line;
};

void append(std::vector<Edit>& edits, char sign, Lines lines) {
  for (const auto line : lines) edits.push_back({sign, line});
}

/// By the longest common subsequence. Where its table would be too large, all of the old goes and all of the new comes,
/// which is longer, and as true.
void align(std::vector<Edit>& edits, Lines before, Lines after) {
  std::size_t left = 0;
  std::size_t right = 0;
  const auto width = after.size() + 1;
  if ((before.size() + 1) * width <= 4'000'000) {
    std::vector<std::uint16_t> table((before.size() + 1) * width);
    const auto common = [&](std::size_t row, std::size_t column) -> auto& { return table[row * width + column]; };
    for (auto row = before.size(); row-- > 0;) {
      for (auto column = after.size(); column-- > 0;) {
        common(row, column) = before[row] == after[column] ? common(row + 1, column + 1) + 1
                                                           : std::max(common(row + 1, column), common(row, column + 1));
      }
    }
    while (left < before.size() && right < after.size()) {
      if (before[left] == after[right]) {
        edits.push_back({' ', before[left++]});
        ++right;
      } else if (common(left + 1, right) >= common(left, right + 1)) {
        edits.push_back({'-', before[left++]});
      } else {
        edits.push_back({'+', after[right++]});
      }
    }
  }
  append(edits, '-', before.subspan(left));
  append(edits, '+', after.subspan(right));
}

std::vector<Edit> compare(Lines before, Lines after) {
  const auto most = std::min(before.size(), after.size());
  std::size_t head = 0;
  std::size_t tail = 0;
  while (head < most && before[head] == after[head]) ++head;
  while (head + tail < most && before[before.size() - 1 - tail] == after[after.size() - 1 - tail]) ++tail;

  std::vector<Edit> edits;
  append(edits, ' ', before.first(head));
  align(edits, before.subspan(head, before.size() - head - tail), after.subspan(head, after.size() - head - tail));
  append(edits, ' ', before.last(tail));
  return edits;
}

bool is_near_a_change(std::span<const Edit> edits, std::size_t at) {
  constexpr std::size_t context = 3;
  const auto first = at - std::min(at, context);
  const auto near = edits.subspan(first, std::min(at + context + 1, edits.size()) - first);
  return std::ranges::any_of(near, [](const Edit& edit) { return edit.sign != ' '; });
}

Style style_of(char sign) {
  return sign == '+' ? Style::green : sign == '-' ? Style::red : sign == '@' ? Style::cyan : Style::plain;
}

}  // namespace

std::vector<std::string> show_change(const Json& change, const Palette& paint) {
  const auto before = text_in(change, "old_text");
  const auto after = text_in(change, "new_text");
  const auto path = printable(revealed(text_in(change, "path")), std::string::npos);
  std::vector<std::string> lines{paint(Style::bold, path + (field(change, "old_text").is_string() ? "" : " (new)"))};

  const auto edits = compare(lines_of(before), lines_of(after));
  bool skipped = false;
  for (std::size_t at = 0; at < edits.size(); ++at) {
    const bool shown = is_near_a_change(edits, at);
    if (shown && skipped && lines.size() > 1) lines.push_back(paint(Style::cyan, "⋮"));
    if (shown) lines.push_back(paint(style_of(edits[at].sign), edits[at].sign + revealed(edits[at].line)));
    skipped = !shown;
  }
  if (!before.empty() && !after.empty() && before.ends_with('\n') != after.ends_with('\n'))
    lines.push_back(
        paint(Style::dim, after.ends_with('\n') ? "\\ gains a final newline" : "\\ loses its final newline"));
  return lines;
}

std::string show_patch(std::string_view patch, const Palette& paint) {
  std::string shown;
  bool in_header = false;
  for (const auto line : lines_of(patch)) {
    in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
    shown += paint(in_header ? Style::bold : style_of(line.empty() ? ' ' : line.front()), revealed(line)) + "\n";
  }
  return shown;
}

}  // namespace roost::cli
