#pragma once

#include <string>

namespace roost::cli {

/// From standard input, and never from an argument, which other users and the shell's history would see. A terminal is
/// prompted for one line, which it does not echo. Space and a byte order mark around it are dropped.
std::string read_secret(std::string_view prompt);

/// The same, but it may be empty.
std::string read_optional_secret(std::string_view prompt);

/// Text as an editor may have saved it: with a byte order mark, or in UTF-16. Throws `invalid` for other encodings.
std::string decode_saved_text(std::string bytes, std::string_view what);

}  // namespace roost::cli
