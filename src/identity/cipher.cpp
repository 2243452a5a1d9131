#include "identity/cipher.hpp"

#include <sodium.h>

#include "base/digest.hpp"
#include "base/id.hpp"

namespace roost::identity {
namespace {

constexpr std::size_t nonce_size = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
constexpr std::size_t tag_size = crypto_aead_xchacha20poly1305_ietf_ABYTES;

}  // namespace

std::string encrypt(std::string_view key, std::string_view text, std::string_view covered) {
  const auto nonce = random_bytes(nonce_size);
  std::string cipher(text.size() + tag_size, '\0');
  crypto_aead_xchacha20poly1305_ietf_encrypt(octets(cipher.data()), nullptr, octets(text), text.size(), octets(covered),
                                             covered.size(), nullptr, octets(nonce), octets(key));
  return to_base64(nonce + cipher);
}

std::optional<std::string> decrypt(std::string_view key, std::string_view sealed, std::string_view covered) {
  const auto bytes = from_base64(sealed);
  if (bytes.size() < nonce_size + tag_size) return std::nullopt;
  const auto cipher = std::string_view(bytes).substr(nonce_size);
  std::string text(cipher.size() - tag_size, '\0');
  const int status =
      crypto_aead_xchacha20poly1305_ietf_decrypt(octets(text.data()), nullptr, nullptr, octets(cipher), cipher.size(),
                                                 octets(covered), covered.size(), octets(bytes), octets(key));
  return status == 0 ? std::optional(text) : std::nullopt;
}

}  // namespace roost::identity
