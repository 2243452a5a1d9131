#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace roost {

using namespace std::chrono_literals;

struct Bytes {
  std::int64_t count = 0;

  auto operator<=>(const Bytes&) const = default;
  Bytes operator+(Bytes other) const { return {count + other.count}; }
  Bytes operator-(Bytes other) const { return {count - other.count}; }
  Bytes& operator+=(Bytes other) { return *this = *this + other; }
};

constexpr Bytes mebibytes(std::int64_t count) {
  return {count << 20};
}

constexpr Bytes gibibytes(std::int64_t count) {
  return {count << 30};
}

using Duration = std::chrono::milliseconds;
using Time = std::chrono::time_point<std::chrono::system_clock, Duration>;

/// For intervals: it never jumps.
using Clock = std::chrono::steady_clock;

Time now();

/// "512M", "1.5G", "20GiB" or a count of bytes. Units are powers of 1024.
Bytes parse_bytes(std::string_view text);

/// "500ms", "60s", "5m", "1.5h", "7d" or a count of seconds.
Duration parse_duration(std::string_view text);

std::string to_string(Bytes bytes);
std::string to_string(Duration duration);

/// RFC 3339, in UTC, to the millisecond.
std::string to_string(Time time);
Time parse_time(std::string_view text);

}  // namespace roost
