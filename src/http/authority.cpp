#include "http/authority.hpp"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <map>

#include "base/error.hpp"
#include "base/id.hpp"
#include "http/ip.hpp"

namespace roost::http {
namespace {

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr long day = 24L * 60 * 60;
constexpr std::size_t most_remembered_hosts = 1024;

void require(bool worked) {
  if (!worked) fail(ErrorKind::internal, "OpenSSL cannot make a certificate");
}

Key make_key() {
  Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  require(key != nullptr);
  return key;
}

std::shared_ptr<BIO> reader_of(std::string_view pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

Certificate read_certificate(BIO* pem) {
  return {PEM_read_bio_X509(pem, nullptr, nullptr, nullptr), X509_free};
}

template <class Write>
std::string written_by(Write write) {
  const std::shared_ptr<BIO> out(BIO_new(BIO_s_mem()), BIO_free);
  require(write(out.get()) == 1);
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string to_pem(const Certificate& certificate) {
  return written_by([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
}

/// With no issuer, it is its own. The key identifiers are for strict clients, such as Python 3.13.
Certificate issue(const std::string& name, const Key& key, long days, Extensions extensions, X509* issuer,
                  const Key& issuer_key) {
  Certificate made(X509_new(), X509_free);
  X509* const subject = made.get();
  if (issuer == nullptr) issuer = subject;
  std::uint64_t serial = 0;
  random_bytes(sizeof serial).copy(reinterpret_cast<char*>(&serial), sizeof serial);

  X509_set_version(subject, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(subject), serial | 1);
  X509_gmtime_adj(X509_getm_notBefore(subject), -day);
  X509_gmtime_adj(X509_getm_notAfter(subject), days * day);
  X509_NAME_add_entry_by_NID(X509_get_subject_name(subject), NID_commonName, MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.substr(0, 64).c_str()), -1, -1, 0);
  X509_set_issuer_name(subject, X509_get_subject_name(issuer));
  X509_set_pubkey(subject, key.get());

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, subject, nullptr, nullptr, 0);
  extensions.insert(extensions.end(),
                    {{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid:always"}});
  for (const auto& [id, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()),
                                                    X509_EXTENSION_free);
    require(extension && X509_add_ext(subject, extension.get(), -1) == 1);
  }
  require(X509_sign(subject, issuer_key.get(), EVP_sha256()) > 0);
  return made;
}

int choose_http_1_1(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void* /*unused*/) {
  static constexpr unsigned char ours[] = "\x08http/1.1";
  const int status =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, ours, sizeof ours - 1, offered, offered_size);
  return status == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

}  // namespace

struct Authority::State {
  Key key;
  Certificate certificate;
  std::string certificate_pem;
  Key leaf_key = make_key();
  std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  std::map<std::string, Certificate> leaves;
  Time leaves_since = now();

  X509* leaf_for(const std::string& host) {
    // A comma would add names of its own to the extension below.
    if (normalize_host(host) != host) fail(ErrorKind::invalid, "no certificate can name that host");
    if (leaves.size() >= most_remembered_hosts || std::chrono::abs(now() - leaves_since) > 12h) {
      leaves.clear();
      leaves_since = now();
    }
    auto& leaf = leaves[host];
    if (!leaf) {
      const Extensions extensions{{NID_basic_constraints, "critical,CA:FALSE"},
                                  {NID_key_usage, "critical,digitalSignature"},
                                  {NID_ext_key_usage, "serverAuth"},
                                  {NID_subject_alt_name, (IpAddress::parse(host) ? "IP:" : "DNS:") + host}};
      leaf = issue(host, leaf_key, 30, extensions, certificate.get(), key);
    }
    return leaf.get();
  }
};

std::string Authority::generate() {
  const auto key = make_key();
  const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign,cRLSign"}};
  const auto certificate = issue("Roost gateway " + random_name(8), key, 30L * 365, extensions, nullptr, key);
  const auto write_key = [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  };
  return written_by(write_key) + to_pem(certificate);
}

Authority::Authority(std::string_view pem) : state_(std::make_unique<State>()) {
  state_->key = {PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, nullptr, const_cast<char*>("")), EVP_PKEY_free};
  state_->certificate = read_certificate(reader_of(pem).get());
  if (!state_->key || !state_->certificate ||
      X509_check_private_key(state_->certificate.get(), state_->key.get()) != 1) {
    fail(ErrorKind::invalid, "it does not hold a private key and its certificate, as PEM");
  }
  state_->certificate_pem = to_pem(state_->certificate);

  auto* context = state_->context.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_alpn_select_cb(context, choose_http_1_1, nullptr);
  // All hosts share this context, so no session may be resumed.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
}

Authority::~Authority() = default;

const std::string& Authority::certificate() const {
  return state_->certificate_pem;
}

Task<std::unique_ptr<TlsStream>> Authority::accept(std::unique_ptr<ByteStream> transport, const std::string& host) {
  const std::shared_ptr<SSL> ssl(SSL_new(state_->context.get()), SSL_free);
  require(ssl && SSL_use_cert_and_key(ssl.get(), state_->leaf_for(host), state_->leaf_key.get(), nullptr, 1) == 1);
  SSL_set_accept_state(ssl.get());
  return TlsStream::shake_hands(std::move(transport), ssl);
}

std::vector<std::string> split_certificates(std::string_view pem) {
  std::vector<std::string> certificates;
  const auto reader = reader_of(pem);
  while (const auto certificate = read_certificate(reader.get())) certificates.push_back(to_pem(certificate));
  return certificates;
}

}  // namespace roost::http
