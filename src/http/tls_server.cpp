#include "http/tls_server.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/error.hpp"
#include "base/log.hpp"

namespace roost::http {
namespace {

constexpr char handshake_record = 0x16;

[[noreturn]] void refuse(const fs::path& file, std::string_view wanted) {
  const auto code = ERR_peek_error();
  const char* reason = ERR_SYSTEM_ERROR(code) ? std::strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  fail(ErrorKind::invalid, "cannot use {} as {}: {}", file.string(), wanted, reason != nullptr ? reason : "it is not");
}

}  // namespace

TlsServer::TlsServer(fs::path chain, fs::path key) : chain_(std::move(chain)), key_(std::move(key)) {
  load();
}

TlsServer::Stamps TlsServer::stamps() const {
  std::error_code missing;
  return {fs::last_write_time(chain_, missing), fs::last_write_time(key_, missing)};
}

void TlsServer::load() {
  loaded_ = stamps();
  const std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (!made) fail(ErrorKind::internal, "cannot set up TLS");
  SSL_CTX_set_min_proto_version(made.get(), TLS1_2_VERSION);
  // Or OpenSSL would ask the terminal for a passphrase.
  SSL_CTX_set_default_passwd_cb(made.get(), [](char*, int, int, void*) { return 0; });
  ERR_clear_error();
  if (SSL_CTX_use_certificate_chain_file(made.get(), chain_.c_str()) != 1) refuse(chain_, "a PEM certificate");
  if (SSL_CTX_use_PrivateKey_file(made.get(), key_.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(made.get()) != 1) {
    refuse(key_, "that certificate's PEM key, with no passphrase");
  }
  context_ = made;
}

Task<std::unique_ptr<ByteStream>> TlsServer::accept(std::unique_ptr<ByteStream> connection, bool is_required) {
  auto peeked = std::make_unique<Lookahead>(std::move(connection));
  if (!co_await peeked->look_further()) fail(ErrorKind::disconnected, "the client left");
  if (peeked->seen().front() != handshake_record) {
    if (!is_required) co_return peeked;
    co_await peeked->write(
        "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n"
        "This server takes HTTPS. Begin the address with https://\n");
    fail(ErrorKind::protocol, "the client spoke plain HTTP");
  }
  try {
    if (stamps() != loaded_) load();
  } catch (const Error& error) {
    log::warn("the earlier certificate stays in use: {}", error.what());
  }
  const std::shared_ptr<SSL> ssl(SSL_new(context_.get()), SSL_free);
  if (!ssl) fail(ErrorKind::internal, "cannot set up TLS");
  SSL_set_accept_state(ssl.get());
  co_return co_await TlsStream::shake_hands(std::move(peeked), ssl);
}

bool TlsServer::is_valid_for(const std::string& host) const {
  return X509_check_host(SSL_CTX_get0_certificate(context_.get()), host.data(), host.size(), 0, nullptr) == 1;
}

std::optional<std::string> TlsServer::name() const {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(SSL_CTX_get0_certificate(context_.get()), NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int at = 0; at < sk_GENERAL_NAME_num(names.get()); ++at) {
    const auto* one = sk_GENERAL_NAME_value(names.get(), at);
    if (one->type != GEN_DNS) continue;
    std::string text(reinterpret_cast<const char*>(one->d.dNSName->data), one->d.dNSName->length);
    if (!text.starts_with('*')) return text;
  }
  return std::nullopt;
}

}  // namespace roost::http
