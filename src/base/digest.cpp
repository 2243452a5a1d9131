#include "base/digest.hpp"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace roost {
namespace {

/// Found once: OpenSSL would otherwise look it up by name at each use, which takes longer than a short hash.
const EVP_MD* algorithm() {
  static const EVP_MD* const found = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return found;
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), algorithm(), nullptr) != 1) {
    fail(ErrorKind::internal, "OpenSSL offers no SHA-256");
  }
}

void Sha256::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::array<char, 32> digest{};
  EVP_DigestFinal_ex(context_.get(), octets(digest.data()), nullptr);
  return {digest.data(), digest.size()};
}

std::string sha256(std::string_view bytes) {
  return to_hex(raw_sha256(bytes));
}

std::string raw_sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string sha256_of_file(const std::filesystem::path& path) {
  const auto file = Fd::open(path, O_RDONLY);
  Sha256 hash;
  std::string buffer(1 << 20, '\0');
  while (const auto size = read_some(file.get(), buffer)) hash.add({buffer.data(), size});
  return to_hex(hash.finish());
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(32, '\0');
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), octets(bytes), bytes.size(), octets(digest.data()),
           nullptr) == nullptr) {
    fail(ErrorKind::internal, "OpenSSL offers no HMAC");
  }
  return digest;
}

std::string to_base64url(std::string_view bytes) {
  auto text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string from_base64url(std::string_view text) {
  std::string usual(text);
  std::ranges::replace(usual, '-', '+');
  std::ranges::replace(usual, '_', '/');
  return from_base64(usual.append((4 - usual.size() % 4) % 4, '='));
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(octets(text.data()), octets(bytes), static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  if (text.empty()) return {};
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 || EVP_DecodeBlock(octets(bytes.data()), octets(text), static_cast<int>(text.size())) !=
                                  static_cast<int>(bytes.size())) {
    fail(ErrorKind::invalid, "the text is not base64");
  }
  bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
  return bytes;
}

}  // namespace roost
