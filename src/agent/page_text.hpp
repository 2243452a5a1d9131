#pragma once

#include <string>
#include <string_view>

namespace roost::agent {

/// A fetched page as valid UTF-8 for a model to read: HTML as something like Markdown, and other text as it is.
///
/// It blocks. A page that is made to be slow to parse is cut off after a few seconds.
std::string page_text(std::string_view body, std::string_view content_type);

}  // namespace roost::agent
