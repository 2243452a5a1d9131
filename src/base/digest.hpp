#pragma once

// The encodings that OpenSSL provides. They stand apart from text.hpp so that roost-init links none of it.

#include <filesystem>
#include <string>
#include <string_view>

namespace roost {

/// The same bytes, as C libraries take them.
inline const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* octets(char* bytes) {
  return reinterpret_cast<unsigned char*>(bytes);
}

/// In lower-case hex.
std::string sha256(std::string_view bytes);
std::string sha256_of_file(const std::filesystem::path& path);

/// The 32 bytes themselves.
std::string raw_sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);

/// With the alphabet for URLs, and no padding.
std::string to_base64url(std::string_view bytes);
std::string from_base64url(std::string_view text);

std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);

}  // namespace roost
