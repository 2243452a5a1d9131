#pragma once

// How secrets are stored: XChaCha20-Poly1305, in base64, after a random nonce. A key has 32 bytes.

#include <optional>
#include <string>

namespace roost::identity {

/// `covered` is not stored, and must be the same to decrypt.
std::string encrypt(std::string_view key, std::string_view text, std::string_view covered);
std::optional<std::string> decrypt(std::string_view key, std::string_view sealed, std::string_view covered);

}  // namespace roost::identity
