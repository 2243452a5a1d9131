#pragma once

#include "base/json.hpp"

namespace roost::api {

/// The JSON Schema of what to_json() writes and from_json() reads, so the API's description cannot drift from the code.
template <class T>
JsonObject schema_of() {
  using Array = boost::json::array;
  if constexpr (std::same_as<T, bool>) {
    return {{"type", "boolean"}};
  } else if constexpr (std::same_as<T, Json>) {
    return {};
  } else if constexpr (std::same_as<T, double>) {
    return {{"type", "number"}};
  } else if constexpr (std::integral<T>) {
    return {{"type", "integer"}};
  } else if constexpr (std::same_as<T, std::string> || is_id<T>) {
    return {{"type", "string"}};
  } else if constexpr (std::same_as<T, Time>) {
    return {{"type", "string"}, {"format", "date-time"}};
  } else if constexpr (std::same_as<T, Bytes>) {
    return {{"type", Array{"integer", "string"}}, {"description", "Bytes. A request may also say 512M or 20G."}};
  } else if constexpr (std::same_as<T, Duration>) {
    return {{"type", Array{"number", "string"}}, {"description", "Seconds. A request may also say 5m or 24h."}};
  } else if constexpr (std::is_enum_v<T>) {
    return {{"type", "string"}, {"enum", to_json(enum_names<T>())}};
  } else if constexpr (is_optional<T>) {
    return {{"anyOf", Array{schema_of<typename T::value_type>(), JsonObject{{"type", "null"}}}}};
  } else if constexpr (is_vector<T>) {
    return {{"type", "array"}, {"items", schema_of<typename T::value_type>()}};
  } else if constexpr (is_map<T>) {
    return {{"type", "object"}, {"additionalProperties", schema_of<typename T::mapped_type>()}};
  } else {
    JsonObject properties;
    for_each_field<T>([&](std::string_view name, auto field) {
      properties[name] = schema_of<std::remove_cvref_t<decltype(std::declval<T>().*field)>>();
    });
    return {{"type", "object"}, {"properties", std::move(properties)}};
  }
}

}  // namespace roost::api
