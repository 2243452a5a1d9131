#include "memory/timeline/extraction.hpp"

#include <cctype>
#include <cmath>
#include <set>

namespace roost::memory::timeline {
namespace {

constexpr std::size_t longest_passage = 200;
constexpr std::size_t longest_line = 700;

bool is_dated(std::string_view line) {
  return line.size() > 7 && parse_count(line.substr(0, 4)) && line[4] == '-';
}

/// A turn or a message gives one line, and a summary its own.
void add_lines(const Source& source, const Secrets& secrets, Extract& all) {
  const bool is_raw = source.period.level == Level::raw;
  const auto limit = is_raw ? longest_passage : longest_line;
  std::vector<std::string> lines;
  for (const auto& passage : source.passages) {
    all.is_whole &= passage.size() <= limit;
    if (auto line = as_line(passage, limit, secrets); !line.empty()) lines.push_back(std::move(line));
  }
  if (is_raw && !lines.empty()) lines = {as_line(source.period.name() + " " + join(lines, " "), longest_line, {})};
  for (const auto& line : lines) all.lines.push_back(is_dated(line) ? line : source.period.name() + " " + line);
}

std::set<std::string> words_of(std::string_view line) {
  auto text = to_lower(line);
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < 0x80 && std::isalpha(letter) == 0; }, ' ');
  const auto words = split(text, ' ');
  return {words.begin(), words.end()};
}

/// Again and again, takes the line with the most words that none taken has, for its length. So what recurs is said
/// once, and what happened once is not crowded out.
std::vector<std::string> most_telling(const std::vector<std::string>& lines, std::size_t budget) {
  std::map<std::size_t, std::set<std::string>> unsaid;
  for (std::size_t at = 0; at < lines.size(); ++at) unsaid[at] = words_of(lines[at]);
  const auto worth = [&](const auto& one) {
    return static_cast<double>(one.second.size()) / std::sqrt(static_cast<double>(lines[one.first].size()));
  };
  std::set<std::size_t> taken;
  while (true) {
    std::erase_if(unsaid, [&](const auto& one) { return lines[one.first].size() > budget; });
    if (unsaid.empty()) break;
    const auto best = unsaid.extract(std::ranges::max_element(unsaid, {}, worth));
    if (best.mapped().empty() && !taken.empty()) break;
    taken.insert(best.key());
    budget -= lines[best.key()].size();
    for (auto& [at, words] : unsaid)
      std::erase_if(words, [&](const auto& word) { return best.mapped().contains(word); });
  }
  std::vector<std::string> chosen;
  chosen.reserve(taken.size());
  for (const auto at : taken) chosen.push_back(lines[at]);
  return chosen;
}

}  // namespace

std::size_t budget_of(Level level) {
  if (level == Level::hourly) return 1500;
  if (level == Level::daily) return 2500;
  return level == Level::weekly ? 3000 : 4000;
}

Extract extract(const std::vector<Source>& sources, Level level, const Secrets& secrets) {
  Extract all;
  for (const auto& source : sources) add_lines(source, secrets, all);
  std::set<std::string> seen;
  std::multimap<std::string, std::string> by_date;
  for (const auto& line : std::exchange(all.lines, {})) {
    if (seen.insert(line).second) by_date.emplace(line.substr(0, line.find_first_not_of("0123456789-:T ")), line);
  }
  for (const auto& [date, line] : by_date) all.lines.push_back(line);
  if (join(all.lines, "").size() <= budget_of(level)) return all;
  return {most_telling(all.lines, budget_of(level)), false};
}

}  // namespace roost::memory::timeline
