#pragma once

// The cryptography of Web Push: a message's encryption (RFC 8291), and the sender's signature (RFC 8292).

#include <memory>
#include <string>

#include "base/units.hpp"

struct evp_pkey_st;

namespace roost::notify {

/// A private key on the curve P-256.
class KeyPair {
 public:
  /// From 32 bytes.
  explicit KeyPair(std::string_view secret);

  /// The point, uncompressed.
  const std::string& public_key() const { return public_key_; }

  /// Throws `invalid` unless `peer` is a point on the curve.
  std::string agree_with(std::string_view peer) const;

  /// ES256, in the form that a JWT has.
  std::string sign(std::string_view bytes) const;

 private:
  std::string public_key_;
  std::shared_ptr<evp_pkey_st> key_;
};

/// A browser's keys, as bytes.
struct Recipient {
  std::string public_key;
  std::string auth_secret;
};

/// A body of the coding aes128gcm. `sender` and the 16 bytes of `salt` must be new for each message.
std::string encrypt_push(std::string_view text, const Recipient& recipient, const KeyPair& sender,
                         std::string_view salt);

/// The Authorization header for a push service. `contact` is a mailto: or https: URL.
std::string vapid_authorization(const KeyPair& key, std::string_view service_origin, std::string_view contact,
                                Time expires_at);

}  // namespace roost::notify
