// What the CLI reads from a terminal and from files, and what it shows of an agent's.

#include "base/fuzzing.hpp"
#include "cli/diff_view.hpp"
#include "cli/dockerignore.hpp"
#include "cli/keys.hpp"
#include "cli/secret_input.hpp"

namespace roost::fuzzing {
namespace {

using namespace cli;
using namespace std::string_literals;

Task<> read_keys(std::string input) {
  KeyReader keys;
  for (std::size_t at = 0, step = 1 + input.size() % 7; at < input.size(); at += step) {
    keys.add(std::string_view(input).substr(at, step));
    while (const auto key = keys.next()) require(is_utf8(key->text));
  }
  co_return;
}

Task<> show(std::string input) {
  const Palette plain(-1);
  for (const auto& text : {harmless(input), revealed(input), show_patch(input, plain)})
    require(text.find('\x1b') == std::string::npos);
  const auto half = input.size() / 2;
  show_change(JsonObject{{"old_text", to_json(input.substr(0, half))}, {"new_text", to_json(input.substr(half))}},
              plain);
  co_return;
}

Task<> read_ignore_file(std::string input) {
  DockerIgnore(input).hides("a/bc/d.txt", input.size() % 2 == 0);
  co_return;
}

Task<> read_saved_text(std::string input) {
  decode_saved_text(input, "it");
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"a\x1b[1;5C\x1b[200~b\r\n\x1b[201~\xC3\xA9"}, read_keys},
          {{"--- a\n+++ b\n@@ -1 +1 @@\n-a\n+\x1b[0mb\n"}, show},
          {{"# c\n**/*.t?t\n!a/[b-c]*\n"}, read_ignore_file},
          {{"\xFF\xFEh\0i\0"s}, read_saved_text}};
}

}  // namespace roost::fuzzing
