#include "notify/web_push.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>
#include <openssl/param_build.h>

#include "base/digest.hpp"
#include "base/json.hpp"

namespace roost::notify {
namespace {

using namespace std::string_literals;

constexpr std::size_t point_size = 65;
constexpr int number_size = 32;
constexpr int tag_size = 16;

void require(bool succeeded) {
  if (!succeeded) fail(ErrorKind::internal, "OpenSSL failed at the cryptography of a push");
}

template <class T>
std::shared_ptr<T> own(T* made, void (*release)(T*)) {
  require(made != nullptr);
  return {made, release};
}

/// Null unless the point is on the curve.
std::shared_ptr<EVP_PKEY> make_key(std::string_view point, const BIGNUM* secret) {
  const auto builder = own(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, SN_X9_62_prime256v1, 0);
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  if (secret != nullptr) OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_PRIV_KEY, secret);
  const auto parameters = own(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const auto context = own(EVP_PKEY_CTX_new_from_name(nullptr, "EC", nullptr), EVP_PKEY_CTX_free);
  require(EVP_PKEY_fromdata_init(context.get()) == 1);
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_KEYPAIR, parameters.get()) != 1) return nullptr;
  return own(key, EVP_PKEY_free);
}

/// HKDF, for up to one block.
std::string derive(std::string_view salt, std::string_view secret, const std::string& label, std::size_t size) {
  return hmac_sha256(hmac_sha256(salt, secret), label + '\1').substr(0, size);
}

std::string aes_128_gcm(std::string_view key, std::string_view nonce, std::string_view text) {
  const auto context = own(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  std::string sealed(text.size() + tag_size, '\0');
  int size = 0;
  require(EVP_EncryptInit_ex(context.get(), EVP_aes_128_gcm(), nullptr, octets(key), octets(nonce)) == 1 &&
          EVP_EncryptUpdate(context.get(), octets(sealed.data()), &size, octets(text), static_cast<int>(text.size())) ==
              1 &&
          EVP_EncryptFinal_ex(context.get(), octets(sealed.data()) + size, &size) == 1 &&
          EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, tag_size, octets(sealed.data()) + text.size()) == 1);
  return sealed;
}

}  // namespace

KeyPair::KeyPair(std::string_view secret) : public_key_(point_size, '\0') {
  const auto curve = own(EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1), EC_GROUP_free);
  const auto scratch = own(BN_CTX_new(), BN_CTX_free);
  const auto number = own(BN_bin2bn(octets(secret), static_cast<int>(secret.size()), nullptr), BN_clear_free);
  const auto point = own(EC_POINT_new(curve.get()), EC_POINT_free);
  require(BN_nnmod(number.get(), number.get(), EC_GROUP_get0_order(curve.get()), scratch.get()) == 1 &&
          EC_POINT_mul(curve.get(), point.get(), number.get(), nullptr, nullptr, scratch.get()) == 1 &&
          EC_POINT_point2oct(curve.get(), point.get(), POINT_CONVERSION_UNCOMPRESSED, octets(public_key_.data()),
                             point_size, scratch.get()) == point_size);
  key_ = make_key(public_key_, number.get());
  require(key_ != nullptr);
}

std::string KeyPair::agree_with(std::string_view peer) const {
  const auto theirs = peer.size() == point_size ? make_key(peer, nullptr) : nullptr;
  const auto context = own(EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  require(EVP_PKEY_derive_init(context.get()) == 1);
  if (!theirs || EVP_PKEY_derive_set_peer(context.get(), theirs.get()) != 1) {
    fail(ErrorKind::invalid, "p256dh is not a public key on the curve P-256");
  }
  std::string shared(number_size, '\0');
  auto size = shared.size();
  require(EVP_PKEY_derive(context.get(), octets(shared.data()), &size) == 1);
  return shared;
}

std::string KeyPair::sign(std::string_view bytes) const {
  const auto context = own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string der(EVP_PKEY_get_size(key_.get()), '\0');
  auto size = der.size();
  require(EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key_.get()) == 1 &&
          EVP_DigestSign(context.get(), octets(der.data()), &size, octets(bytes), bytes.size()) == 1);
  const auto* start = octets(der);
  const auto parts = own(d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)), ECDSA_SIG_free);
  std::string signature(std::size_t{2} * number_size, '\0');
  BN_bn2binpad(ECDSA_SIG_get0_r(parts.get()), octets(signature.data()), number_size);
  BN_bn2binpad(ECDSA_SIG_get0_s(parts.get()), octets(signature.data()) + number_size, number_size);
  return signature;
}

std::string encrypt_push(std::string_view text, const Recipient& recipient, const KeyPair& sender,
                         std::string_view salt) {
  const auto secret = derive(recipient.auth_secret, sender.agree_with(recipient.public_key),
                             "WebPush: info\0"s + recipient.public_key + sender.public_key(), 32);
  const auto record_size = "\0\0\x10\0"s;
  constexpr char last_record = '\2';
  return std::string(salt) + record_size + static_cast<char>(point_size) + sender.public_key() +
         aes_128_gcm(derive(salt, secret, "Content-Encoding: aes128gcm\0"s, 16),
                     derive(salt, secret, "Content-Encoding: nonce\0"s, 12), std::string(text) + last_record);
}

std::string vapid_authorization(const KeyPair& key, std::string_view service_origin, std::string_view contact,
                                Time expires_at) {
  const JsonObject claims{{"aud", service_origin}, {"exp", expires_at.time_since_epoch() / 1s}, {"sub", contact}};
  const auto token = to_base64url(R"({"typ":"JWT","alg":"ES256"})") + "." + to_base64url(json_text(claims));
  return fmt::format("vapid t={}.{}, k={}", token, to_base64url(key.sign(token)), to_base64url(key.public_key()));
}

}  // namespace roost::notify
