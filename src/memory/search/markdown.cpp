#include <cmark-gfm.h>

#include <algorithm>
#include <memory>

#include "base/text.hpp"
#include "http/url.hpp"
#include "memory/search/note.hpp"
#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t longest_link = 1000;
constexpr std::size_t largest_markdown = 4 << 20;

/// A character that Unicode keeps for a program's own use.
constexpr std::string_view marker = "\uFDD0";

std::string target_of(std::string_view inside) {
  inside = trim(inside.substr(0, inside.find_first_of("|#")));
  // In a table, the bar is escaped.
  return std::string(inside.ends_with('\\') ? inside.substr(0, inside.size() - 1) : inside);
}

/// Markdown knows nothing of `[[target]]`, and would read emphasis and references into it. So this gives the line with
/// a marked number in the place of each, and the parser has only to say which of those are in prose.
std::string mark_links(std::string_view line, int number, std::vector<Link>& links) {
  std::string marked;
  for (std::size_t at = 0; (at = line.find("[[")) != std::string_view::npos;) {
    const auto rest = line.substr(at + 2, longest_link);
    const auto size = std::min(rest.find_first_of("[]`"), rest.size());
    const bool is_link = rest.substr(size).starts_with("]]") && (at == 0 || line[at - 1] != '\\');
    marked += line.substr(0, is_link ? at : at + 1);
    line.remove_prefix(is_link ? at + size + 4 : at + 1);
    if (!is_link) continue;
    marked.append(marker).append(std::to_string(links.size())).append(marker).append(" ");
    links.push_back({number, target_of(rest.substr(0, size))});
  }
  return marked.append(line);
}

void take_marked(std::string_view prose, const std::vector<Link>& marked, std::vector<Link>& links) {
  for (std::size_t at = 0; (at = prose.find(marker)) != std::string_view::npos;) {
    prose.remove_prefix(at + marker.size());
    const auto number = parse_count(prose.substr(0, prose.find(marker)));
    if (number && *number < std::ssize(marked)) links.push_back(marked[*number]);
  }
}

void take_file_link(cmark_node* node, std::vector<Link>& links) {
  const std::string_view url = cmark_node_get_url(node);
  if (url.find(':') != std::string_view::npos || url.starts_with("//") || url.size() > longest_link) return;
  if (url.find(marker) != std::string_view::npos) return;
  links.push_back({std::max(cmark_node_get_start_line(node), 1), http::unescape(url.substr(0, url.find('#')))});
}

}  // namespace

std::vector<Link> find_links(std::string_view text, int front_matter_lines) {
  std::vector<Link> links;
  if (text.find("[[") == std::string_view::npos && text.find("](") == std::string_view::npos) return links;
  std::vector<Link> marked;
  std::string body;
  int number = 0;
  for (const auto line : lines_of(head_of(text, largest_markdown))) {
    if (++number <= front_matter_lines) mark_links(line, number, links);
    body += (number <= front_matter_lines ? "" : mark_links(line, number, marked)) + "\n";
  }

  const std::unique_ptr<cmark_node, decltype(&cmark_node_free)> document(
      cmark_parse_document(body.data(), body.size(), CMARK_OPT_FOOTNOTES), cmark_node_free);
  const std::unique_ptr<cmark_iter, decltype(&cmark_iter_free)> walk(cmark_iter_new(document.get()), cmark_iter_free);
  for (cmark_event_type event{}; (event = cmark_iter_next(walk.get())) != CMARK_EVENT_DONE;) {
    if (event != CMARK_EVENT_ENTER) continue;
    auto* node = cmark_iter_get_node(walk.get());
    const auto type = cmark_node_get_type(node);
    if (type == CMARK_NODE_TEXT) take_marked(cmark_node_get_literal(node), marked, links);
    if (type == CMARK_NODE_LINK || type == CMARK_NODE_IMAGE) take_file_link(node, links);
  }
  std::erase_if(links, [](const Link& link) { return link.target.empty(); });
  return links;
}

}  // namespace roost::memory
