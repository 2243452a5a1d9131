#include "base/json.hpp"

#include <algorithm>
#include <cmath>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace roost {
namespace {

[[noreturn]] void expected(std::string_view what, const Json& json) {
  fail(ErrorKind::invalid, "expected {}, but got {}", what, printable(json_text(json), 40));
}

}  // namespace

Json parse_json(std::string_view text) {
  boost::system::error_code error;
  boost::json::parse_options options;
  options.max_depth = 32;
  auto json = boost::json::parse(text, error, {}, options);
  if (error) fail(ErrorKind::invalid, "the text is not valid JSON: {}", error.message());
  return json;
}

std::string json_text(const Json& json) {
  return boost::json::serialize(json);
}

bool detail::json_bool(const Json& json) {
  if (!json.is_bool()) expected("true or false", json);
  return json.get_bool();
}

std::int64_t detail::json_integer(const Json& json, std::int64_t least, std::int64_t most) {
  if (!json.is_int64()) expected("a whole number", json);
  if (json.get_int64() < least || json.get_int64() > most) expected("a smaller number", json);
  return json.get_int64();
}

double detail::json_number(const Json& json) {
  if (!json.is_number()) expected("a number", json);
  return json.to_number<double>();
}

std::string_view detail::json_string(const Json& json) {
  if (!json.is_string()) expected("a string", json);
  return json.get_string();
}

const boost::json::array& detail::json_array(const Json& json) {
  if (!json.is_array()) expected("an array", json);
  return json.get_array();
}

const JsonObject& detail::json_object(const Json& json) {
  if (!json.is_object()) expected("an object", json);
  return json.get_object();
}

std::string detail::json_quantity(const Json& json) {
  if (json.is_double()) return std::to_string(json.get_double());
  if (json.is_number()) return json_text(json);
  if (!json.is_string()) expected("a number, or a string with a unit", json);
  return std::string(json.get_string());
}

void detail::refuse_unknown(const JsonObject& object, const std::vector<std::string>& known) {
  for (const auto& field : object) {
    const std::string_view name = field.key();
    if (std::ranges::find(known, name) == known.end()) {
      fail(ErrorKind::invalid, "unknown field '{}'; the fields are: {}", printable(name, 40), join(known, ", "));
    }
  }
}

}  // namespace roost
