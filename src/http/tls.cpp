#include "http/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.hpp"

namespace roost::http {
namespace {

TlsStream::Buffers& buffers_of(BIO* bio) {
  return *static_cast<TlsStream::Buffers*>(BIO_get_data(bio));
}

int take_incoming(BIO* bio, char* into, int size) {
  auto& incoming = buffers_of(bio).incoming;
  BIO_clear_retry_flags(bio);
  if (incoming.empty()) {
    BIO_set_retry_read(bio);
    return -1;
  }
  const auto taken = incoming.copy(into, size);
  incoming.remove_prefix(taken);
  return static_cast<int>(taken);
}

int add_outgoing(BIO* bio, const char* bytes, int size) {
  buffers_of(bio).outgoing.append(bytes, size);
  return size;
}

/// OpenSSL's own memory buffers would cost another copy of every byte in each direction.
void attach(SSL* ssl, TlsStream::Buffers& buffers) {
  static BIO_METHOD* const method = [] {
    auto* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "roost");
    BIO_meth_set_read(made, take_incoming);
    BIO_meth_set_write(made, add_outgoing);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long { return command == BIO_CTRL_FLUSH ? 1 : 0; });
    return made;
  }();
  BIO* bio = BIO_new(method);
  BIO_set_data(bio, &buffers);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl, bio, bio);
}

std::string last_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "no reason was given";
}

/// Notes the name, and stops the handshake there.
int note_server_name(SSL* ssl, int* /*alert*/, void* /*unused*/) {
  auto& hello = static_cast<std::optional<ClientHello>*>(SSL_get_app_data(ssl))->emplace();
  const unsigned char* extension = nullptr;
  std::size_t size = 0;
  // Before the name come the list's length, the name's type and its length. A list of two would not match any host.
  constexpr std::size_t header = 5;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &extension, &size) == 1) {
    hello.server_name = std::string(reinterpret_cast<const char*>(extension), size).erase(0, header);
  }
  return SSL_CLIENT_HELLO_RETRY;
}

}  // namespace

TlsStream::TlsStream(std::unique_ptr<ByteStream> transport, std::shared_ptr<SSL> ssl)
    : transport_(std::move(transport)), ssl_(std::move(ssl)) {
  attach(ssl_.get(), buffers_);
  SSL_set_mode(ssl_.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_set_options(ssl_.get(), SSL_OP_NO_RENEGOTIATION);
}

Task<std::unique_ptr<TlsStream>> TlsStream::shake_hands(std::unique_ptr<ByteStream> transport,
                                                        std::shared_ptr<SSL> ssl) {
  auto stream = std::make_unique<TlsStream>(std::move(transport), ssl);
  while (true) {
    ERR_clear_error();
    const int status = stream->status_of(SSL_do_handshake(ssl.get()));
    co_await stream->flush();
    if (status == SSL_ERROR_NONE) co_return stream;
    if (status == SSL_ERROR_ZERO_RETURN || !co_await stream->receive()) {
      fail(ErrorKind::disconnected, "the connection closed during the TLS handshake");
    }
  }
}

Task<std::size_t> TlsStream::read(std::span<char> into) {
  // All the records that have arrived, so that what follows works on large pieces.
  for (std::size_t size = 0;;) {
    ERR_clear_error();
    const int result = SSL_read(ssl_.get(), into.data() + size, static_cast<int>(into.size() - size));
    const int status = status_of(result);
    if (status == SSL_ERROR_NONE) size += result;
    if (status == SSL_ERROR_NONE && size < into.size()) continue;
    if (size > 0 || status == SSL_ERROR_ZERO_RETURN || !co_await receive()) co_return size;
  }
}

Task<> TlsStream::write(std::string_view bytes) {
  if (bytes.empty()) co_return;
  ERR_clear_error();
  buffers_.outgoing.reserve(buffers_.outgoing.size() + bytes.size() + bytes.size() / 256 + 64);
  if (status_of(SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size()))) != SSL_ERROR_NONE) {
    fail(ErrorKind::disconnected, "the TLS connection is closed");
  }
  co_await flush();
}

Task<> TlsStream::send_goodbye() {
  SSL_shutdown(ssl_.get());
  return flush();
}

Task<bool> TlsStream::receive() {
  buffers_.incoming = co_await received_.read(*transport_);
  co_return !buffers_.incoming.empty();
}

Task<> TlsStream::flush() {
  const auto turn = co_await flushing_.lock();
  const auto bytes = std::exchange(buffers_.outgoing, {});
  if (!bytes.empty()) co_await transport_->write(bytes);
}

/// Throws unless it succeeded, needs more input, or met the peer's closing alert.
int TlsStream::status_of(int result) const {
  const int status = SSL_get_error(ssl_.get(), result);
  if (status == SSL_ERROR_NONE || status == SSL_ERROR_WANT_READ || status == SSL_ERROR_ZERO_RETURN) return status;
  if (const auto verdict = SSL_get_verify_result(ssl_.get()); verdict != X509_V_OK) {
    fail(ErrorKind::forbidden, "the server's certificate is not trusted: {}", X509_verify_cert_error_string(verdict));
  }
  fail(ErrorKind::protocol, "TLS failed: {}", last_reason());
}

SSL_CTX* TlsClient::context() const {
  if (context_) return context_.get();
  const std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!made || SSL_CTX_set_default_verify_paths(made.get()) != 1) fail(ErrorKind::internal, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(made.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(made.get(), SSL_VERIFY_PEER, nullptr);

  const std::shared_ptr<BIO> pem(
      BIO_new_mem_buf(extra_authorities_.data(), static_cast<int>(extra_authorities_.size())), BIO_free);
  while (X509* authority = PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(made.get()), authority);
    X509_free(authority);
  }
  context_ = made;
  return context_.get();
}

Task<std::unique_ptr<TlsStream>> TlsClient::connect(std::unique_ptr<ByteStream> transport, std::string host) const {
  const std::shared_ptr<SSL> ssl(SSL_new(context()), SSL_free);
  if (!ssl) fail(ErrorKind::internal, "cannot set up TLS");
  SSL_set_connect_state(ssl.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl.get()), host.c_str()) != 1) {
    if (host.empty() || SSL_set1_host(ssl.get(), host.c_str()) != 1) fail(ErrorKind::internal, "cannot set up TLS");
    SSL_ctrl(ssl.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }
  return TlsStream::shake_hands(std::move(transport), ssl);
}

std::optional<ClientHello> parse_client_hello(std::string_view bytes) {
  static SSL_CTX* const context = [] {
    auto* made = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(made, note_server_name, nullptr);
    return made;
  }();
  std::optional<ClientHello> hello;
  TlsStream::Buffers buffers{bytes};
  const std::unique_ptr<SSL, decltype(&SSL_free)> ssl(SSL_new(context), SSL_free);
  SSL_set_app_data(ssl.get(), &hello);
  attach(ssl.get(), buffers);
  ERR_clear_error();
  const int status = SSL_get_error(ssl.get(), SSL_accept(ssl.get()));
  if (!hello && status != SSL_ERROR_WANT_READ)
    fail(ErrorKind::invalid, "the TLS hello is malformed: {}", last_reason());
  return hello;
}

}  // namespace roost::http
