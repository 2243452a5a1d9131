#include "memory/search/passages.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "base/text.hpp"
#include "memory/search/text.hpp"
#include "memory/search/words.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t window_lines = 3;
constexpr std::size_t shortest_snippet = 160;
constexpr std::size_t longest_snippet = 500;
constexpr std::size_t longest_scan = 256 << 10;

/// Line by line, without the empty ones.
struct Line {
  int number = 0;
  std::vector<std::size_t> hits;  ///< Places in the query.
  bool says_when = false;
  bool has_kin = false;
};

using Pairs = std::set<std::pair<std::size_t, std::size_t>>;

bool says_when(std::string_view term) {
  static const auto words = terms_of(
      "yesterday today tonight tomorrow ago last next recently week weekend month year monday tuesday wednesday "
      "thursday friday saturday sunday");
  return std::ranges::find(words, term) != words.end();
}

bool are_kin(std::string_view one, std::string_view other) {
  return std::min(one.size(), other.size()) >= shortest_root && (one.starts_with(other) || other.starts_with(one));
}

Line read_line(std::string_view terms, const std::vector<Term>& wanted, Pairs& pairs) {
  Line line;
  std::size_t place = 0;
  std::vector<std::size_t> places;
  for (std::size_t end = 0; (end = terms.find(' ')) != std::string_view::npos; terms.remove_prefix(end + 1)) {
    const auto term = terms.substr(0, end);
    const auto hit = static_cast<std::size_t>(std::ranges::find(wanted, term, &Term::text) - wanted.begin());
    if (hit == wanted.size() && is_minor(term)) continue;
    ++place;
    line.says_when = line.says_when || says_when(term);
    line.has_kin =
        line.has_kin || std::ranges::any_of(wanted, [&](const Term& one) { return are_kin(one.text, term); });
    if (hit == wanted.size()) continue;
    for (auto at = places.size(); at > 0 && place - places[at - 1] <= 2; --at) {
      const auto [first, second] = std::minmax(line.hits[at - 1], hit);
      if (first != second && second - first <= 2) pairs.emplace(first, second);
    }
    line.hits.push_back(hit);
    places.push_back(place);
  }
  return line;
}

/// A term that comes again adds little.
double cover_of(std::span<const Line> lines, const std::vector<Term>& wanted) {
  std::vector<double> counts(wanted.size());
  for (const auto& line : lines) {
    for (const auto hit : line.hits) ++counts[hit];
  }
  double cover = 0;
  for (std::size_t at = 0; at < wanted.size(); ++at) cover += wanted[at].weight * 1.5 * counts[at] / (counts[at] + 0.5);
  return cover;
}

std::string part_with_terms(std::string_view line, const std::vector<Term>& wanted) {
  std::string_view best;
  double most = -1;
  for (auto rest = head_of(line, longest_scan); !rest.empty();) {
    const auto part = head_of(rest, longest_snippet);
    const auto terms = terms_of(part);
    double weight = 0;
    for (const auto& term : wanted) weight += std::ranges::count(terms, term.text) > 0 ? term.weight : 0;
    if (weight > most) std::tie(most, best) = std::pair(weight, part);
    const auto half = head_of(rest, longest_snippet / 2);
    const auto space = half.rfind(' ');
    rest.remove_prefix(space == std::string_view::npos || space < half.size() / 2 ? half.size() : space + 1);
  }
  return (best.begin() == line.begin() ? "" : "…") + std::string(best) + (best.end() == line.end() ? "" : "…");
}

}  // namespace

Passage best_passage(std::string_view terms, const std::vector<Term>& wanted) {
  Pairs pairs;
  std::vector<Line> lines;
  const auto all = lines_of(terms);
  for (int number = 1; number < std::ssize(all); ++number) {
    if (all[number].empty()) continue;
    lines.push_back(read_line(all[number], wanted, pairs));
    lines.back().number = number;
  }

  Passage best;
  double best_line = 0;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (best.line == 0 && lines[at].has_kin) best.line = lines[at].number;
    if (lines[at].hits.empty()) continue;
    const auto rest = std::span(lines).subspan(at);
    const auto alone = cover_of(rest.first(1), wanted);
    const auto together = cover_of(rest.first(std::min(window_lines, rest.size())), wanted);
    best.cover = std::max(best.cover, together);
    if (lines[at].says_when) best.with_time = std::max(best.with_time, alone);
    if (const auto worth = alone + together / 4; worth > best_line)
      std::tie(best_line, best.line) = std::pair(worth, lines[at].number);
  }
  for (const auto& [first, second] : pairs) best.pairs += std::min(wanted[first].weight, wanted[second].weight);
  return best;
}

std::string snippet_at(const std::vector<std::string_view>& lines, int line, const std::vector<Term>& wanted) {
  if (line < 1 || line > std::ssize(lines)) return "";
  const auto first = trim(lines[line - 1]);
  if (first.size() > longest_snippet) return part_with_terms(first, wanted);
  std::string snippet(first);
  for (std::size_t at = line, count = 1; at < lines.size() && count < window_lines; ++at) {
    const auto next = trim(lines[at]);
    if (snippet.size() >= shortest_snippet || snippet.size() + next.size() > longest_snippet) break;
    if (next.empty() || next == "---") continue;
    snippet.append("\n").append(next);
    ++count;
  }
  return snippet;
}

}  // namespace roost::memory
