// Sizes, times, UTF-8, base64, and the mending of other programs' JSON.

#include "base/digest.hpp"
#include "base/fuzzing.hpp"
#include "base/peek.hpp"

namespace roost::fuzzing {
namespace {

using namespace std::string_literals;

Task<> read_size(std::string input) {
  to_string(parse_bytes(input));
  co_return;
}

Task<> read_duration(std::string input) {
  to_string(parse_duration(input));
  co_return;
}

Task<> read_time(std::string input) {
  to_string(parse_time(input));
  co_return;
}

Task<> read_text(std::string input) {
  require(is_utf8(to_utf8(input)) && is_utf8(clip(input, 200)) && is_utf8(printable(input, 30)));
  require(!is_utf8(input) || to_utf8(input) == input);
  require(from_base64(to_base64(input)) == input);
  from_base64url(input);
  co_return;
}

Task<> read_json(std::string input) {
  if (const auto json = try_parse_json(input)) require(is_utf8(json_text(bounded(*json, 100))));
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"1.5G", "20GiB"}, read_size},
          {{"500ms", "1.5h"}, read_duration},
          {{"2030-01-31T12:00:00.000Z"}, read_time},
          {{"caf\xC3\xA9 \xF0\x9F\x90\x93", "aGk="s}, read_text},
          {{R"({"a": ["\ud83d", "\ud83d\udc13", 1e3]})"}, read_json}};
}

}  // namespace roost::fuzzing
