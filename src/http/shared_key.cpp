#include "http/shared_key.hpp"

#include <openssl/ssl.h>

#include "base/digest.hpp"
#include "base/error.hpp"

namespace roost::http {
namespace {

constexpr std::string_view identity = "roost";

unsigned give_key(SSL* ssl, unsigned char* into, unsigned room) {
  const auto& key = *static_cast<const std::string*>(SSL_get_app_data(ssl));
  if (key.size() > room) return 0;
  std::ranges::copy(key, into);
  return key.size();
}

unsigned as_client(SSL* ssl, const char* /*hint*/, char* name, unsigned name_room, unsigned char* key, unsigned room) {
  name[identity.copy(name, name_room - 1)] = '\0';
  return give_key(ssl, key, room);
}

unsigned as_server(SSL* ssl, const char* /*name*/, unsigned char* key, unsigned room) {
  return give_key(ssl, key, room);
}

SSL_CTX* context() {
  static SSL_CTX* const made = [] {
    auto* fresh = SSL_CTX_new(TLS_method());
    if (fresh == nullptr) fail(ErrorKind::internal, "cannot set up TLS");
    SSL_CTX_set_min_proto_version(fresh, TLS1_3_VERSION);
    // A key that is given this way goes with SHA-256.
    SSL_CTX_set_ciphersuites(fresh, "TLS_AES_128_GCM_SHA256");
    SSL_CTX_set_num_tickets(fresh, 0);
    SSL_CTX_set_psk_client_callback(fresh, as_client);
    SSL_CTX_set_psk_server_callback(fresh, as_server);
    return fresh;
  }();
  return made;
}

Task<std::unique_ptr<TlsStream>> shake_hands(std::unique_ptr<ByteStream> transport, std::string secret,
                                             void (*take_side)(SSL*)) {
  const std::shared_ptr<SSL> ssl(SSL_new(context()), SSL_free);
  if (!ssl) fail(ErrorKind::internal, "cannot set up TLS");
  auto key = hmac_sha256(secret, "tls");
  SSL_set_app_data(ssl.get(), &key);
  take_side(ssl.get());
  auto stream = co_await TlsStream::shake_hands(std::move(transport), ssl);
  // A server that has no key could have shown any certificate instead.
  if (SSL_session_reused(ssl.get()) != 1) fail(ErrorKind::forbidden, "the peer does not have the fleet's key");
  co_return stream;
}

}  // namespace

Task<std::unique_ptr<TlsStream>> connect_with_key(std::unique_ptr<ByteStream> transport, std::string secret) {
  return shake_hands(std::move(transport), std::move(secret), SSL_set_connect_state);
}

Task<std::unique_ptr<TlsStream>> accept_with_key(std::unique_ptr<ByteStream> transport, std::string secret) {
  return shake_hands(std::move(transport), std::move(secret), SSL_set_accept_state);
}

}  // namespace roost::http
