#include "memory/search/results.hpp"

#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t longest_query = 4000;
constexpr std::size_t most_hits = 1000;

}  // namespace

Query Query::parse(const http::Query& fields) {
  const auto text = [&](const char* name) { return fields.contains(name) ? fields.at(name) : ""; };
  const auto count = [&](const char* name, std::int64_t least, std::size_t usual) {
    if (text(name).empty()) return usual;
    const auto given = parse_count(text(name));
    if (!given || *given < least) fail(ErrorKind::invalid, "{} must be a whole number, at least {}", name, least);
    return static_cast<std::size_t>(*given);
  };
  auto folders = split(text("folder").starts_with("/memory/") ? text("folder").substr(8) : text("folder"), '/');
  std::erase(folders, ".");
  Query query{to_utf8(head_of(text("q"), longest_query)), join(folders, "/"), text("type")};
  query.skip = count("after", 0, 0);
  query.limit = std::min(count("limit", 1, query.limit), most_hits);
  if (text("since").empty() && text("until").empty()) return query;
  query.period = {text("since").empty() ? std::numeric_limits<Day>::min() : parse_period(text("since"), "since").first,
                  text("until").empty() ? std::numeric_limits<Day>::max() : parse_period(text("until"), "until").last};
  return query;
}

std::string to_text(const std::vector<Hit>& hits) {
  std::string text;
  for (const auto& hit : hits) {
    text += fmt::format("{}:{}\n", printable(hit.path), hit.line);
    for (const auto line : lines_of(hit.snippet)) text += fmt::format("    {}\n", printable(line));
  }
  return text;
}

std::string to_text(const Links& links) {
  std::string text;
  for (const auto& [path, line, target] : links.links) {
    text += printable(fmt::format("to    {} (line {})", path.value_or("[[" + target + "]], which is missing"), line));
    text += '\n';
  }
  for (const auto& link : links.backlinks)
    text += fmt::format("from  {}:{}\n", printable(link.path.value_or("")), link.line);
  return text;
}

std::string to_text(const std::vector<Problem>& problems) {
  std::string text;
  for (const auto& one : problems) text += printable(fmt::format("{}:{}: {}", one.path, one.line, one.message)) + "\n";
  return text;
}

}  // namespace roost::memory
