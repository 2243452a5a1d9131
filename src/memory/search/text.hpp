#pragma once

// A note's bytes as text, however they were saved.

#include <string>
#include <string_view>
#include <vector>

namespace roost::memory {

/// By its name: Markdown or plain text.
bool is_note(std::string_view path);

/// UTF-8 with "\n" for each line end, and no byte order mark.
std::string decode_note(std::string_view bytes);

/// The form in which texts are compared: without case, accents or differences of composition and width.
std::string fold(std::string_view text);

/// Empty ones too, and without their ends.
std::vector<std::string_view> lines_of(std::string_view text);

/// At most `size` bytes, of whole characters.
std::string_view head_of(std::string_view text, std::size_t size);

}  // namespace roost::memory
