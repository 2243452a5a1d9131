#include "base/peek.hpp"

#include <boost/json/parse.hpp>

namespace roost {
namespace {

std::optional<Json> parse_to_depth(std::string_view text, std::size_t depth) {
  boost::system::error_code error;
  boost::json::parse_options options;
  options.max_depth = depth;
  auto json = boost::json::parse(text, error, {}, options);
  return error ? std::nullopt : std::optional(std::move(json));
}

bool is_surrogate(std::string_view escape, std::string_view second_digits) {
  return escape.size() >= 6 && escape.starts_with("\\u") && (escape[2] == 'd' || escape[2] == 'D') &&
         second_digits.find(escape[3]) != std::string_view::npos;
}

std::string without_lone_surrogates(std::string text) {
  for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
    const auto rest = std::string_view(text).substr(at);
    if (is_surrogate(rest, "89abAB") && is_surrogate(rest.substr(6), "cdefCDEF")) {
      at += 6;
    } else if (is_surrogate(rest, "89abcdefABCDEF")) {
      text.replace(at, 6, "\\ufffd");
    }
  }
  return text;
}

}  // namespace

std::optional<Json> try_parse_json(std::string_view text) {
  constexpr std::size_t depth = 100;
  if (auto json = parse_to_depth(text, depth)) return json;
  return parse_to_depth(without_lone_surrogates(to_utf8(text)), depth);
}

Json bounded(const Json& json, std::size_t limit) {
  const auto text = json_text(json);
  return text.size() <= limit && parse_to_depth(text, 20) ? json : Json(clip(text, limit));
}

Peek Peek::operator[](std::string_view key) const {
  const auto* field = json_ != nullptr && json_->is_object() ? json_->get_object().if_contains(key) : nullptr;
  return field != nullptr ? Peek(*field) : Peek();
}

Peek Peek::first() const {
  return json_ != nullptr && json_->is_array() && !json_->get_array().empty() ? Peek(json_->get_array()[0]) : Peek();
}

std::vector<Peek> Peek::items() const {
  std::vector<Peek> items;
  if (json_ == nullptr || !json_->is_array()) return items;
  for (const auto& item : json_->get_array()) items.emplace_back(item);
  return items;
}

std::optional<std::int64_t> Peek::integer() const {
  return json_ != nullptr && json_->is_int64() ? std::optional(json_->get_int64()) : std::nullopt;
}

const Json& Peek::json() const {
  static const Json null;
  return json_ != nullptr ? *json_ : null;
}

std::string_view Peek::view() const {
  return json_ != nullptr && json_->is_string() ? std::string_view(json_->get_string()) : std::string_view();
}

}  // namespace roost
