#include "base/text.hpp"

#include <algorithm>
#include <charconv>

namespace roost {
namespace {

struct Character {
  std::size_t valid;     ///< How many leading bytes are right.
  std::size_t expected;  ///< How many the first byte calls for.

  bool whole() const { return valid == expected; }
};

// The ranges are those of table 3-7 in the Unicode standard: no overlong forms, surrogates or values past U+10FFFF.
Character first_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, 1};
  if (lead < 0xC2 || lead > 0xF4) return {0, 1};

  const std::size_t expected = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  std::size_t valid = 1;
  for (; valid < std::min(expected, bytes.size()); ++valid, low = 0x80, high = 0xBF) {
    const auto next = static_cast<unsigned char>(bytes[valid]);
    if (next < low || next > high) break;
  }
  return {valid, expected};
}

std::size_t valid_prefix(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    if (static_cast<unsigned char>(bytes[at]) < 0x80) {
      ++at;
      continue;
    }
    const auto character = first_character(bytes.substr(at));
    if (!character.whole()) break;
    at += character.valid;
  }
  return at;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  return valid_prefix(bytes) == bytes.size();
}

std::string to_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (true) {
    const auto valid = valid_prefix(bytes);
    text.append(bytes.substr(0, valid));
    if (valid == bytes.size()) return text;
    text.append("\xEF\xBF\xBD");
    bytes.remove_prefix(valid + 1);
  }
}

std::size_t incomplete_utf8_tail(std::string_view bytes) {
  for (std::size_t size = 1; size <= std::min<std::size_t>(3, bytes.size()); ++size) {
    const auto character = first_character(bytes.substr(bytes.size() - size));
    if (character.valid == size && !character.whole()) return size;
  }
  return 0;
}

std::string printable(std::string_view bytes, std::size_t limit) {
  const bool cut = bytes.size() > limit;
  if (cut) bytes = bytes.substr(0, limit - incomplete_utf8_tail(bytes.substr(0, limit)));
  auto text = to_utf8(bytes);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x20 || byte == 0x7F) text[at] = ' ';
    // U+0080 to U+009F are control characters too, and some terminals obey them.
    if (byte == 0xC2 && static_cast<unsigned char>(text[at + 1]) < 0xA0) text.replace(at, 2, " ");
  }
  return cut ? text + "…" : text;
}

std::string clip(std::string_view bytes, std::size_t limit) {
  if (bytes.size() <= limit) return to_utf8(bytes);
  auto head = bytes.substr(0, limit / 2);
  auto tail = bytes.substr(bytes.size() - limit / 2);
  head.remove_suffix(incomplete_utf8_tail(head));
  for (int count = 0; count < 3 && !tail.empty() && (tail[0] & 0xC0) == 0x80; ++count) tail.remove_prefix(1);
  return to_utf8(head) + "\n[" + std::to_string(bytes.size() - head.size() - tail.size()) + " bytes left out]\n" +
         to_utf8(tail);
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t start = 0;
  for (std::size_t at = 0; (at = text.find(from, start)) != std::string::npos; start = at + from.size()) {
    result.append(text, start, at - start).append(to);
  }
  return result.append(text, start);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte >> 4], digits[byte & 15]};
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (auto& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const auto first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const auto end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (const auto& piece : pieces) text.append(&piece == pieces.data() ? "" : separator).append(piece);
  return text;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || text.front() == '-') return std::nullopt;
  return count;
}

std::optional<std::int64_t> keyed_count(std::string_view text, std::string_view key) {
  for (const auto& line : split(text, '\n')) {
    const auto words = split(line, ' ');
    if (words.size() >= 2 && words[0] == key) return parse_count(words[1]);
  }
  return std::nullopt;
}

}  // namespace roost
