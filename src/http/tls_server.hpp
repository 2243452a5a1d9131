#pragma once

#include "http/tls.hpp"

namespace roost::http {

/// The server's side of TLS, from a certificate chain and its key as PEM files. It notices when they are renewed.
class TlsServer {
 public:
  /// Throws `invalid`, naming the file.
  TlsServer(fs::path chain, fs::path key);

  /// If the client does not begin with TLS, its connection comes back as it is, unless `is_required`. Then it is told
  /// to use HTTPS, and this throws.
  Task<std::unique_ptr<ByteStream>> accept(std::unique_ptr<ByteStream> connection, bool is_required);

  bool is_valid_for(const std::string& host) const;

  /// The certificate's first DNS name that is no wildcard.
  std::optional<std::string> name() const;

 private:
  using Stamps = std::pair<fs::file_time_type, fs::file_time_type>;

  Stamps stamps() const;
  void load();

  fs::path chain_;
  fs::path key_;
  Stamps loaded_;
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace roost::http
