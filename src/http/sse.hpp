#pragma once

// Streams of lines: server-sent events, and JSON values one a line.

#include <optional>
#include <string>

#include "base/stream.hpp"

namespace roost::http {

/// `data` must hold no line break, as compact JSON does not.
std::string format_event(std::int64_t id, std::string_view data);

/// Keeps proxies from closing a quiet stream.
inline constexpr std::string_view heartbeat = ":\n\n";

class LineReader {
 public:
  explicit LineReader(ByteSource& source) : source_(source) {}

  /// Without its line break. Nothing at the end, where a line that is not whole is dropped.
  Task<std::optional<std::string>> next_line();

  /// The data of the next server-sent event.
  Task<std::optional<std::string>> next_event();

 private:
  ByteSource& source_;
  std::string buffer_ = std::string(64 << 10, '\0');
  std::string pending_;
  std::size_t start_ = 0;
};

}  // namespace roost::http
