#pragma once

// JSON that another program wrote, in a shape that it may change: a model's, a harness's, a tool's.

#include <span>

#include "base/json.hpp"

namespace roost {

/// Nothing if it is not JSON. Bytes that are not UTF-8, and the half characters that JavaScript prints, become U+FFFD.
std::optional<Json> try_parse_json(std::string_view text);

/// The value, or the start of its text if it is too large or too deep to be stored inside another.
Json bounded(const Json& json, std::size_t limit);

/// Looks into a value, which must outlive it. What is missing, or of another type, reads as empty.
class Peek {
 public:
  Peek() = default;
  explicit Peek(const Json& json) : json_(&json) {}

  Peek operator[](std::string_view key) const;
  Peek first() const;
  std::vector<Peek> items() const;

  /// Whether it is there, and not null.
  explicit operator bool() const { return json_ != nullptr && !json_->is_null(); }
  bool is_true() const { return json_ != nullptr && json_->is_bool() && json_->get_bool(); }
  bool operator==(std::string_view other) const { return json_ != nullptr && json_->is_string() && view() == other; }

  std::string text() const { return std::string(view()); }
  std::optional<std::int64_t> integer() const;
  const Json& json() const;

 private:
  std::string_view view() const;

  const Json* json_ = nullptr;
};

}  // namespace roost
