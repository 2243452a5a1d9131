#include "cli/terminal_text.hpp"

#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

#include <fmt/format.h>

#include "base/text.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

bool is_high_control(char32_t code) {
  return code >= 0x7F && code < 0xA0;
}

bool reorders_text(char32_t code) {
  return (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

bool is_invisible(char32_t code) {
  return code == 0xAD || code == 0x61C || (code >= 0x200B && code <= 0x200F) || code == 0x2028 || code == 0x2029 ||
         (code >= 0x2060 && code <= 0x206F) || code == 0xFEFF || (code >= 0xE0000 && code <= 0xE01EF);
}

std::string replace_controls(std::string_view bytes, bool reveal_all) {
  const auto text = to_utf8(bytes);
  std::string safe;
  for (std::string_view rest = text; !rest.empty();) {
    const Glyph glyph(rest);
    const auto code = glyph.code;
    if (code < 0x20 && code != '\n' && code != '\t') {
      // U+2400 and those after it are the pictures.
      if (code != '\r' || reveal_all) safe += {'\xE2', '\x90', static_cast<char>(0x80 + code)};
    } else if (is_high_control(code) || reorders_text(code) || (reveal_all && is_invisible(code))) {
      safe += fmt::format("<U+{:04X}>", static_cast<std::uint32_t>(code));
    } else {
      safe += rest.substr(0, glyph.size);
    }
    rest.remove_prefix(glyph.size);
  }
  return safe;
}

}  // namespace

std::string harmless(std::string_view text) {
  return replace_controls(text, false);
}

std::string revealed(std::string_view text) {
  return replace_controls(text, true);
}

std::string harmless_json(std::string_view json) {
  std::string safe;
  while (!json.empty()) {
    const Glyph glyph(json);
    if (is_high_control(glyph.code)) {
      safe += fmt::format("\\u{:04x}", static_cast<std::uint32_t>(glyph.code));
    } else {
      safe += json.substr(0, glyph.size);
    }
    json.remove_prefix(glyph.size);
  }
  return safe;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

Glyph::Glyph(std::string_view text) : code(static_cast<unsigned char>(text.front())), size(1) {
  if (code < 0x80) return;
  size = std::min<std::size_t>(code < 0xE0 ? 2 : code < 0xF0 ? 3 : 4, text.size());
  code &= 0x7FU >> size;
  for (const unsigned char byte : text.substr(1, size - 1)) code = (code << 6) | (byte & 0x3F);
}

int Glyph::columns() const {
  if (code < 0x7F) return 1;
  // The user's own locale may be unset, or not installed.
  static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = ::uselocale(unicode);
  const int width = ::wcwidth(static_cast<wchar_t>(code));
  ::uselocale(usual);
  return width < 0 ? 1 : width;
}

Palette::Palette(int descriptor)
    : has_colour_(::isatty(descriptor) == 1 && server::environment("NO_COLOR").value_or("").empty() &&
                  server::environment("TERM") != "dumb") {}

std::string Palette::operator()(Style style, std::string_view text) const {
  if (!has_colour_ || style == Style::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text);
}

std::string with_commas(std::int64_t count) {
  auto digits = std::to_string(count);
  for (auto at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string describe_cost(std::optional<double> dollars, bool has_unpriced) {
  if (!dollars) return "unpriced";
  const auto amount =
      *dollars > 0 && *dollars < 0.0001 ? "<$0.0001" : fmt::format("${:.{}f}", *dollars, *dollars < 1 ? 4 : 2);
  return has_unpriced ? amount + " + unpriced" : amount;
}

}  // namespace roost::cli
