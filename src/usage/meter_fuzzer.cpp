// The counts in a model's reply, and text on its way to a spreadsheet.

#include "base/fuzzing.hpp"
#include "usage/csv.hpp"
#include "usage/meter.hpp"

namespace roost::fuzzing {
namespace {

using namespace usage;
using namespace std::string_literals;

Task<> count_tokens(std::string input) {
  Meter meter;
  for (std::size_t at = 0, step = 1 + input.size() % 61; at < input.size(); at += step)
    meter.feed(std::string_view(input).substr(at, step));
  const auto reading = meter.finish();
  require(reading.input >= 0 && reading.output >= 0 && reading.cache_read >= 0 && reading.cache_write >= 0);
  is_inference_path(input);
  co_return;
}

Task<> make_cell(std::string input) {
  const auto cell = csv_text(input);
  require(std::string_view("=+-@").find(cell.at(1)) == std::string::npos &&
          cell.find_first_of("\t\r\n") == std::string::npos);
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"data: "s + R"({"message": {"model": "m", "usage": {"input_tokens": 1, "cache_read_input_tokens": 2}}})" +
                "\n\n",
            R"({"usage": {"prompt_tokens": 7, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2}}})",
            R"([{"usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 2}}])"},
           count_tokens},
          {{"=1;+\"2\""}, make_cell}};
}

}  // namespace roost::fuzzing
