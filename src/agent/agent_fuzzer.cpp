// Fetched pages, and what a harness says, a message a line.

#include "agent/acp/dialogue.hpp"
#include "agent/page_text.hpp"
#include "base/fuzzing.hpp"

namespace roost::fuzzing {
namespace {

using namespace agent;
using namespace std::string_literals;

Task<> read_page(std::string input) {
  require(is_utf8(page_text(input, input.size() % 4 == 0 ? "text/plain; charset=utf-16" : "text/html")));
  co_return;
}

Task<> converse(std::string input) {
  Dialogue dialogue;
  dialogue.errand.wishes.prompt = "Go";
  for (const auto& line : split(input, '\n')) {
    dialogue.advance();
    dialogue.take(line);
    dialogue.end_batch();
  }
  // It must be fit to store.
  require(try_parse_json(encode(dialogue)).has_value());
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {
      {{"<meta charset=latin1><h1>T</h1><ol><li><a href=x>a</a><pre> b</pre></ol><table><tr><td>c</table>"}, read_page},
      {{R"({"jsonrpc": "2.0", "id": 1, "result": {"protocolVersion": 1}}
{"jsonrpc": "2.0", "id": 2, "result": {"sessionId": "s"}}
{"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": {"sessionUpdate": "tool_call", "toolCallId": "c"}}}
{"jsonrpc": "2.0", "id": 9, "method": "session/request_permission", "params": {"toolCall": {"toolCallId": "c"}, "options": [{"kind": "allow_once", "optionId": "y"}]}}
{"jsonrpc": "2.0", "id": 3, "result": {"stopReason": "end_turn"}})"},
       converse}};
}

}  // namespace roost::fuzzing
