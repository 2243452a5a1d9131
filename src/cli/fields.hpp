#pragma once

// Reads events, whose fields an agent or a newer server may have shaped. What is missing, or of another type than the
// reader expects, counts as empty.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace roost::cli {

inline const Json& field(const Json& object, std::string_view name) {
  static const Json missing;
  const auto* found = object.is_object() ? object.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : missing;
}

inline std::string text_in(const Json& object, std::string_view name) {
  const auto* text = field(object, name).if_string();
  return text != nullptr ? std::string(*text) : "";
}

inline std::optional<std::int64_t> count_in(const Json& object, std::string_view name) {
  const auto* count = field(object, name).if_int64();
  return count != nullptr && *count >= 0 ? std::optional(*count) : std::nullopt;
}

inline std::optional<double> number_in(const Json& object, std::string_view name) {
  const auto& number = field(object, name);
  return number.is_number() ? std::optional(number.to_number<double>()) : std::nullopt;
}

inline std::span<const Json> items_in(const Json& object, std::string_view name) {
  const auto* items = field(object, name).if_array();
  return items != nullptr ? std::span(items->data(), items->size()) : std::span<const Json>();
}

inline std::vector<std::string> texts_in(const Json& object, std::string_view name) {
  std::vector<std::string> texts;
  for (const auto& item : items_in(object, name)) {
    if (item.is_string()) texts.emplace_back(item.get_string());
  }
  return texts;
}

}  // namespace roost::cli
