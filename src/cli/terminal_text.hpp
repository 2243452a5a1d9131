#pragma once

// Text for a terminal: made harmless, coloured and measured.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace roost::cli {

/// For prose. Line breaks and tabs stay, carriage returns go, and every other control character becomes a picture of
/// itself, so that text can neither move the cursor nor talk to the terminal. It has no state, so it suits a stream.
std::string harmless(std::string_view text);

/// For what a person must judge. It also spells out carriage returns and the characters that cannot be seen.
std::string revealed(std::string_view text);

/// The same JSON value, with escapes for the control characters that JSON allows as they are.
std::string harmless_json(std::string_view json);

/// With the empty ones, and without their line breaks.
std::vector<std::string_view> lines_of(std::string_view text);

/// The first character of text that is valid UTF-8.
struct Glyph {
  char32_t code;
  std::size_t size;

  explicit Glyph(std::string_view text);
  int columns() const;
};

enum class Style { plain = 0, bold = 1, dim = 2, red = 31, green = 32, yellow = 33, cyan = 36 };

/// Styles text, if the descriptor is a terminal and $NO_COLOR does not forbid it.
class Palette {
 public:
  explicit Palette(int descriptor);

  std::string operator()(Style style, std::string_view text) const;

 private:
  bool has_colour_;
};

/// "12,345"
std::string with_commas(std::int64_t count);

/// "$0.0123", "unpriced", or "$0.0123 + unpriced" if only some of the calls have a price.
std::string describe_cost(std::optional<double> dollars, bool has_unpriced);

}  // namespace roost::cli
