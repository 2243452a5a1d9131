#include "memory/search/text.hpp"

#include <unicode/normalizer2.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::memory {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

/// Null for UTF-8.
const char* encoding_of(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const auto* marked = ucnv_detectUnicodeSignature(bytes.data(), static_cast<int>(bytes.size()), nullptr, &status);
  if (marked != nullptr && !is_ascii(bytes.substr(0, 2))) return marked;
  if (bytes.size() >= 4 && bytes[1] == 0 && bytes[3] == 0) return "UTF-16LE";
  if (bytes.size() >= 4 && bytes[0] == 0 && bytes[2] == 0) return "UTF-16BE";
  if (is_utf8(bytes)) return nullptr;
  // One stray byte does not make the rest of a file another encoding, nor does one pair that happens to be UTF-8.
  const auto valid = replace_all(to_utf8(bytes), "\uFFFD", "");
  const auto letters = std::ranges::count_if(valid, [](unsigned char byte) { return byte >= 0xC0; });
  return letters >= std::ssize(bytes) - std::ssize(valid) ? nullptr : "windows-1252";
}

}  // namespace

bool is_note(std::string_view path) {
  const auto extension = to_lower(path.substr(std::min(path.rfind('.'), path.size())));
  return extension == ".md" || extension == ".markdown" || extension == ".txt";
}

std::string decode_note(std::string_view bytes) {
  std::string text;
  if (const auto* encoding = encoding_of(bytes)) {
    icu::UnicodeString(bytes.data(), static_cast<int>(bytes.size()), encoding).toUTF8String(text);
  } else {
    text = to_utf8(bytes);
  }
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  text = replace_all(std::move(text), "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  std::ranges::replace(text, '\0', ' ');
  return text;
}

std::string fold(std::string_view text) {
  if (is_ascii(text)) return to_lower(text);
  // The time that ICU takes grows with the square of a run of marks.
  if (text.size() > 1024) {
    const auto half = head_of(text, text.size() / 2);
    return fold(half) + fold(text.substr(half.size()));
  }
  UErrorCode status = U_ZERO_ERROR;
  const auto* apart = icu::Normalizer2::getNFKDInstance(status);
  const auto* together = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (U_FAILURE(status) != 0) fail(ErrorKind::unavailable, "ICU has no data: {}", u_errorName(status));
  const auto pieces = apart->normalize(icu::UnicodeString::fromUTF8(text), status);
  icu::UnicodeString plain;
  for (int at = 0; at < pieces.length(); ++at) {
    // Only these marks are accents. In other scripts a mark is a vowel, or makes another letter.
    if (pieces[at] < 0x300 || pieces[at] > 0x36f) plain.append(pieces[at]);
  }
  std::string folded;
  together->normalize(plain, status).toUTF8String(folded);
  for (const auto& [letter, base] : {std::pair("ł", "l"), {"ø", "o"}, {"đ", "d"}, {"ı", "i"}})
    folded = replace_all(std::move(folded), letter, base);
  return folded;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::string_view head_of(std::string_view text, std::size_t size) {
  text = text.substr(0, size);
  return text.substr(0, text.size() - incomplete_utf8_tail(text));
}

}  // namespace roost::memory
