#pragma once

// The encodings that OpenSSL provides. They stand apart from text.hpp so that roost-init links none of it.

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace roost {

/// The same bytes, as C libraries take them.
inline const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* octets(char* bytes) {
  return reinterpret_cast<unsigned char*>(bytes);
}

/// For bytes that come in pieces.
class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);

  /// The 32 bytes themselves.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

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
