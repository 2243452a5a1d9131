#pragma once

// Maps JSON to and from structs and enums that Boost.Describe describes.
//
// Boost.JSON's own mapping refuses an object with a field too many or too few, which a released format must allow, and
// its errors do not name the field. Here a missing field keeps its default.

#include <algorithm>
#include <concepts>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <boost/describe.hpp>
#include <boost/json/value.hpp>
#include <boost/mp11/algorithm.hpp>

#include "base/error.hpp"
#include "base/id.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace roost {

using Json = boost::json::value;
using JsonObject = boost::json::object;

/// Refuses text that is nested more than 32 deep.
Json parse_json(std::string_view text);
std::string json_text(const Json& json);

/// People's typos should be errors; a newer program's additions should not.
enum class UnknownFields { ignore, refuse };

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;
template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;
template <class T>
inline constexpr bool is_map = false;
template <class T>
inline constexpr bool is_map<std::map<std::string, T>> = true;
template <class T>
inline constexpr bool is_id = false;
template <class T>
inline constexpr bool is_id<Id<T>> = true;

/// Calls `visit(name, pointer_to_member)` for each field of T.
template <class T, class Visit>
void for_each_field(Visit visit) {
  using Fields = boost::describe::describe_members<T, boost::describe::mod_public | boost::describe::mod_inherited>;
  boost::mp11::mp_for_each<Fields>([&](auto field) { visit(std::string_view(field.name), field.pointer); });
}

template <class Enum>
  requires std::is_enum_v<Enum>
std::string to_string(Enum value) {
  return boost::describe::enum_to_string(value, "unknown");
}

template <class Enum>
std::vector<std::string> enum_names() {
  std::vector<std::string> names;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>([&](auto one) { names.push_back(one.name); });
  return names;
}

template <class Enum>
Enum parse_enum(std::string_view text) {
  Enum value{};
  if (boost::describe::enum_from_string(std::string(text).c_str(), value)) return value;
  fail(ErrorKind::invalid, "'{}' is not one of {}", printable(text, 40), join(enum_names<Enum>(), ", "));
}

template <class T>
Json to_json(const T& value) {
  if constexpr (std::same_as<T, Json> || std::same_as<T, JsonObject> || std::is_arithmetic_v<T>) {
    return Json(value);
  } else if constexpr (std::same_as<T, std::string>) {
    return is_utf8(value) ? Json(value) : Json(to_utf8(value));
  } else if constexpr (std::is_enum_v<T> || std::same_as<T, Time>) {
    return Json(to_string(value));
  } else if constexpr (is_id<T>) {
    return Json(value.str());
  } else if constexpr (std::same_as<T, Bytes>) {
    return Json(value.count);
  } else if constexpr (std::same_as<T, Duration>) {
    return value.count() % 1000 == 0 ? Json(value.count() / 1000) : Json(static_cast<double>(value.count()) / 1000);
  } else if constexpr (is_optional<T>) {
    return value ? to_json(*value) : Json();
  } else if constexpr (is_vector<T>) {
    boost::json::array items;
    for (const auto& item : value) items.push_back(to_json(item));
    return items;
  } else if constexpr (is_map<T>) {
    JsonObject fields;
    for (const auto& [name, item] : value) fields[name] = to_json(item);
    return fields;
  } else {
    JsonObject fields;
    for_each_field<T>([&](std::string_view name, auto field) { fields[name] = to_json(value.*field); });
    return fields;
  }
}

namespace detail {

bool json_bool(const Json& json);
std::int64_t json_integer(const Json& json, std::int64_t least, std::int64_t most);
double json_number(const Json& json);
std::string_view json_string(const Json& json);
const boost::json::array& json_array(const Json& json);
const JsonObject& json_object(const Json& json);

/// A string as it is, or a number's digits.
std::string json_quantity(const Json& json);
void refuse_unknown(const JsonObject& object, const std::vector<std::string>& known);

}  // namespace detail

template <class T>
T from_json(const Json& json, UnknownFields unknown = UnknownFields::ignore) {
  if constexpr (std::same_as<T, Json>) {
    return json;
  } else if constexpr (std::same_as<T, bool>) {
    return detail::json_bool(json);
  } else if constexpr (std::signed_integral<T>) {
    return static_cast<T>(detail::json_integer(json, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  } else if constexpr (std::same_as<T, double>) {
    return detail::json_number(json);
  } else if constexpr (std::same_as<T, std::string>) {
    return std::string(detail::json_string(json));
  } else if constexpr (std::is_enum_v<T>) {
    return parse_enum<T>(detail::json_string(json));
  } else if constexpr (is_id<T>) {
    return T::parse(detail::json_string(json));
  } else if constexpr (std::same_as<T, Time>) {
    return parse_time(detail::json_string(json));
  } else if constexpr (std::same_as<T, Bytes>) {
    return parse_bytes(detail::json_quantity(json));
  } else if constexpr (std::same_as<T, Duration>) {
    return parse_duration(detail::json_quantity(json));
  } else if constexpr (is_optional<T>) {
    return json.is_null() ? T() : T(from_json<typename T::value_type>(json, unknown));
  } else if constexpr (is_vector<T>) {
    T items;
    for (const auto& item : detail::json_array(json)) items.push_back(from_json<typename T::value_type>(item, unknown));
    return items;
  } else if constexpr (is_map<T>) {
    T items;
    for (const auto& item : detail::json_object(json)) {
      items.emplace(item.key(), from_json<typename T::mapped_type>(item.value(), unknown));
    }
    return items;
  } else {
    const auto& object = detail::json_object(json);
    if (unknown == UnknownFields::refuse) {
      std::vector<std::string> known;
      for_each_field<T>([&](std::string_view name, auto /*field*/) { known.emplace_back(name); });
      detail::refuse_unknown(object, known);
    }
    T value{};
    std::string_view current;
    try {
      for_each_field<T>([&](std::string_view name, auto field) {
        current = name;
        const auto* given = object.if_contains(name);
        if (given != nullptr) value.*field = from_json<std::remove_cvref_t<decltype(value.*field)>>(*given, unknown);
      });
    } catch (const Error& error) {
      fail(ErrorKind::invalid, "{}: {}", current, error.what());
    }
    return value;
  }
}

template <class T>
std::string encode(const T& value) {
  return json_text(to_json(value));
}

template <class T>
T decode(std::string_view text, UnknownFields unknown = UnknownFields::ignore) {
  return from_json<T>(parse_json(text), unknown);
}

}  // namespace roost
