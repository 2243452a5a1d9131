#pragma once

// What a database driver provides. Statements use `?` for parameters, and only SQL that SQLite and PostgreSQL share.

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/json.hpp"

namespace roost::store {

using Value = std::variant<std::monostate, std::int64_t, std::string>;

/// Numbers, sizes and times are stored as BIGINT, and the rest as TEXT: structs as JSON.
template <class T>
Value to_value(const T& value) {
  if constexpr (is_optional<T>) {
    return value ? to_value(*value) : Value();
  } else if constexpr (std::integral<T>) {
    return static_cast<std::int64_t>(value);
  } else if constexpr (std::same_as<T, Bytes>) {
    return value.count;
  } else if constexpr (std::same_as<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string(value);
  } else if constexpr (is_id<T>) {
    return value.str();
  } else if constexpr (std::is_enum_v<T>) {
    return to_string(value);
  } else {
    return encode(value);
  }
}

template <class T>
T from_value(const Value& value) {
  if constexpr (is_optional<T>) {
    return value.index() == 0 ? T() : T(from_value<typename T::value_type>(value));
  } else if constexpr (std::integral<T> || std::same_as<T, Bytes>) {
    return static_cast<T>(std::get<std::int64_t>(value));
  } else if constexpr (std::same_as<T, Time>) {
    return Time(Duration(std::get<std::int64_t>(value)));
  } else if constexpr (std::same_as<T, std::string>) {
    return std::get<std::string>(value);
  } else if constexpr (is_id<T>) {
    return T::parse(std::get<std::string>(value));
  } else if constexpr (std::is_enum_v<T>) {
    return parse_enum<T>(std::get<std::string>(value));
  } else {
    return decode<T>(std::get<std::string>(value));
  }
}

struct Row {
  std::vector<Value> values;

  template <class T>
  T get(std::size_t column) const {
    return from_value<T>(values.at(column));
  }

  /// Fills `fields` from the columns, in order.
  template <class... Fields>
  void read(Fields&... fields) const {
    std::size_t column = 0;
    ((fields = get<Fields>(column++)), ...);
  }
};

struct Result {
  std::vector<Row> rows;
  std::int64_t changed = 0;
};

/// Blocking, and for one thread at a time.
class Connection {
 public:
  virtual ~Connection() = default;

  enum class Access { read, write };

  virtual void begin(Access access) = 0;

  /// When it returns, the transaction is on disk.
  virtual void commit() = 0;
  virtual void roll_back() noexcept = 0;
  virtual Result run(std::string_view statement, std::span<const Value> parameters) = 0;

  /// For a result that may not fit in RAM. `take` must not use this connection.
  using RowTaker = std::function<void(const std::vector<std::string>& columns, const Row&)>;
  virtual void scan(std::string_view statement, std::span<const Value> parameters, const RowTaker& take) = 0;

  /// Outside a transaction: leaves as little of deleted rows on the disk as the engine can at a fair cost.
  virtual void scrub() = 0;

  /// Several statements, with no parameters.
  virtual void run_script(const std::string& script) = 0;
};

}  // namespace roost::store
