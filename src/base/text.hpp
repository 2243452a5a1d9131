#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roost {

bool is_utf8(std::string_view bytes);

/// Replaces each byte that is not part of a valid character with U+FFFD.
std::string to_utf8(std::string_view bytes);

/// How many bytes at the end are the start of a character whose rest has yet to arrive: 0 to 3.
std::size_t incomplete_utf8_tail(std::string_view bytes);

/// One line that is safe to show: control characters become spaces, and what is past `limit` bytes an ellipsis.
std::string printable(std::string_view bytes, std::size_t limit = 2000);

/// Valid UTF-8 of about `limit` bytes at most. What is longer loses its middle, and says so there.
std::string clip(std::string_view bytes, std::size_t limit);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

std::string to_hex(std::string_view bytes);

/// Of ASCII letters alone.
std::string to_lower(std::string_view text);

std::string_view trim(std::string_view text);

/// The non-empty pieces between separators.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// A whole string of decimal digits.
std::optional<std::int64_t> parse_count(std::string_view text);

/// In text of "key number" lines, as the kernel writes them, the number after `key`.
std::optional<std::int64_t> keyed_count(std::string_view text, std::string_view key);

}  // namespace roost
