#include "http/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.hpp"

namespace roost::http {
namespace {

/// OpenSSL works on two memory buffers, and this moves bytes between them and the transport.
class TlsStream final : public ByteStream {
 public:
  TlsStream(std::unique_ptr<ByteStream> transport, SSL_CTX* context)
      : transport_(std::move(transport)), ssl_(SSL_new(context), SSL_free) {
    if (!ssl_) fail(ErrorKind::internal, "cannot set up TLS");
    SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  }

  Task<> connect(std::string host) {
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_.get()), host.c_str()) != 1) {
      SSL_set1_host(ssl_.get(), host.c_str());
      SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
    }
    if (co_await drive([&] { return SSL_connect(ssl_.get()); }) == 0) fail(ErrorKind::disconnected, "TLS was refused");
  }

  Task<std::size_t> read(std::span<char> into) override {
    return drive([this, into] { return SSL_read(ssl_.get(), into.data(), static_cast<int>(into.size())); });
  }

  Task<> write(std::string_view bytes) override {
    if (bytes.empty()) co_return;
    if (co_await drive([&] { return SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size())); }) == 0) {
      fail(ErrorKind::disconnected, "the TLS connection is closed");
    }
  }

  void close_write() override { transport_->close_write(); }

 private:
  /// Repeats `step` until it has what it needs. Returns its result, or 0 if the peer closed.
  Task<std::size_t> drive(std::function<int()> step) {
    while (true) {
      ERR_clear_error();
      const int result = step();
      const int status = SSL_get_error(ssl_.get(), result);
      if (status != SSL_ERROR_NONE && status != SSL_ERROR_WANT_READ && status != SSL_ERROR_ZERO_RETURN) throw failure();
      co_await flush();
      if (status != SSL_ERROR_WANT_READ) co_return std::max(result, 0);

      const auto size = co_await transport_->read(incoming_);
      if (size == 0) fail(ErrorKind::disconnected, "the TLS connection was cut short");
      BIO_write(SSL_get_rbio(ssl_.get()), incoming_.data(), static_cast<int>(size));
    }
  }

  Task<> flush() {
    BIO* outgoing = SSL_get_wbio(ssl_.get());
    if (BIO_ctrl_pending(outgoing) == 0) co_return;
    const auto turn = co_await flushing_.lock();
    std::string bytes(BIO_ctrl_pending(outgoing), '\0');
    BIO_read(outgoing, bytes.data(), static_cast<int>(bytes.size()));
    co_await transport_->write(bytes);
  }

  Error failure() const {
    const auto verdict = SSL_get_verify_result(ssl_.get());
    if (verdict != X509_V_OK) {
      return {ErrorKind::forbidden,
              fmt::format("the server's certificate is not trusted: {}", X509_verify_cert_error_string(verdict))};
    }
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    return {ErrorKind::protocol, fmt::format("TLS failed: {}", reason != nullptr ? reason : "no reason was given")};
  }

  std::unique_ptr<ByteStream> transport_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  std::string incoming_ = std::string(32 << 10, '\0');
  Mutex flushing_;
};

}  // namespace

Task<std::unique_ptr<ByteStream>> connect_tls(std::unique_ptr<ByteStream> transport, std::string host) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context || SSL_CTX_set_default_verify_paths(context.get()) != 1) fail(ErrorKind::internal, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);

  auto stream = std::make_unique<TlsStream>(std::move(transport), context.get());
  co_await stream->connect(std::move(host));
  co_return stream;
}

}  // namespace roost::http
