#pragma once

#include "http/tls.hpp"

namespace roost::http {

/// A certificate authority that can stand in for any host, towards the clients that trust it.
class Authority {
 public:
  /// The private key and the certificate of a new one, as PEM.
  static std::string generate();

  explicit Authority(std::string_view pem);
  ~Authority();

  /// As PEM, without the key.
  const std::string& certificate() const;

  /// Answers a client's handshake as `host`, offering HTTP/1.1.
  Task<std::unique_ptr<TlsStream>> accept(std::unique_ptr<ByteStream> transport, const std::string& host);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Each certificate in a PEM file, as PEM of its own. Keys and other text are left out.
std::vector<std::string> split_certificates(std::string_view pem);

}  // namespace roost::http
