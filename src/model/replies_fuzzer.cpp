// The streams and the errors of models' APIs, an event a line.

#include "base/fuzzing.hpp"
#include "model/dialect.hpp"
#include "model/failure.hpp"

namespace roost::fuzzing {
namespace {

using namespace model;
using namespace std::string_literals;

template <auto Make>
Task<> read_stream(std::string input) {
  const Model model{"m"};
  const auto dialect = Make(model);
  for (const auto& line : split(input, '\n')) {
    if (const auto event = try_parse_json(line))
      dialect->take(Peek(*event), [](PartKind /*kind*/, std::string_view /*piece*/) {});
  }
  dialect->finish();
  co_return;
}

Task<> read_failure(std::string input) {
  http::Headers headers;
  headers.add("Retry-After", printable(input, 40));
  next_delay(failure_of(429, headers, input), 1);
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {
      {{R"({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "id": "a", "name": "b"}}
{"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": "{}"}}
{"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
{"type": "message_stop"})"},
       read_stream<make_anthropic>},
      {{R"({"choices": [{"delta": {"content": "a", "tool_calls": [{"index": 0, "id": "a", "function": {"name": "b", "arguments": "{}"}}]}}]}
{"choices": [{"finish_reason": "stop"}]})"},
       read_stream<make_openai>},
      {{"12", R"({"error": {"type": "overloaded_error", "message": "prompt is too long"}})"}, read_failure}};
}

}  // namespace roost::fuzzing
