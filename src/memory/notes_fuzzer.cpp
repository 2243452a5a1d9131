// Notes, which agents write, and the starts of git's pushes and bundles.

#include "base/fuzzing.hpp"
#include "memory/git_program.hpp"
#include "memory/leaks.hpp"
#include "memory/merge.hpp"
#include "memory/screening.hpp"
#include "memory/search/note.hpp"
#include "memory/search/text.hpp"
#include "memory/search/words.hpp"
#include "memory/timeline/pages.hpp"
#include "memory/transport.hpp"

namespace roost::fuzzing {
namespace {

using namespace memory;
using namespace std::string_literals;

Task<> read_note(std::string input) {
  const auto text = decode_note(input);
  require(is_utf8(text));
  find_links(text, read_front_matter(text).lines);
  terms_of(text);
  co_return;
}

Task<> read_dates(std::string input) {
  for (const auto& date : find_dates(to_utf8(input))) date.period(20'000);
  find_relative_period(to_utf8(input), 20'000);
  co_return;
}

Task<> read_timeline(std::string input) {
  timeline::read_page(input);
  path_fault(input);
  if (const auto period = timeline::Period::of(input)) period->parents();
  require(timeline::as_line(input, 200, {}).find('\n') == std::string::npos);
  co_return;
}

Task<> find_secrets(std::string input) {
  for (const auto& leak : find_leaks(input, {"known-secret"})) require(leak.offset + leak.size <= input.size());
  without_leaks(input, {});
  co_return;
}

Task<> merge(std::string input) {
  auto sides = split(input, '|');
  sides.resize(3);
  const auto merged = merge_text(sides[0], sides[1], sides[2]);
  require(sides[0] != sides[1] || !merged.has_conflict);
  co_return;
}

Task<> read_push(std::string input) {
  Trickle body(input);
  co_await read_packets(body);
}

Task<> read_bundle(std::string input) {
  const auto file = nameless_file(empty_folder());
  write_all(file.get(), input);
  read_bundle_header(file);
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"---\nid: a\naliases: [b]\ndate: 2024-05-08\n---\n# T\n[[a#b|c]] [d](e%20f.md) `[[g]]` 東京\n"}, read_note},
          {{"8th of May, 2024; 2024-W19; last week"}, read_dates},
          {{"timeline/raw/2026-03-29/031500-a.md", "timeline/weekly/2026-W13.md",
            "---\npruned: true\n---\n# T\n- a\n```\nb\n```\n## Sources\n- [[c]]\n"},
           read_timeline},
          {{"a known-secret, token = \"ghp_abc\" https://u:p@h"}, find_secrets},
          {{"a\nb\n|a\nc\n|d\nb\ne\n"}, merge},
          {{"0009hello0000"}, read_push},
          {{"# v2 git bundle\n" + std::string(40, 'a') + " refs/heads/main\n\nPACK"}, read_bundle}};
}

}  // namespace roost::fuzzing
