#pragma once

#include <optional>

#include "base/stream.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace roost::http {

/// TLS over any byte stream. One task may read while another writes, and a read that is cancelled loses nothing.
///
/// The end of the transport counts as the end of the stream, since many servers send no closing alert. HTTP's own
/// framing tells whether a message was cut short.
class TlsStream final : public ByteStream {
 public:
  /// Takes over `ssl`, which is set up for one side.
  static Task<std::unique_ptr<TlsStream>> shake_hands(std::unique_ptr<ByteStream> transport,
                                                      std::shared_ptr<ssl_st> ssl);

  TlsStream(std::unique_ptr<ByteStream> transport, std::shared_ptr<ssl_st> ssl);

  Task<std::size_t> read(std::span<char> into) override;
  Task<> write(std::string_view bytes) override;
  void close_write() override { transport_->close_write(); }

  /// Sends the closing alert, by which a strict peer knows that it has had everything.
  Task<> send_goodbye();

  /// What OpenSSL reads from and writes to.
  struct Buffers {
    std::string_view incoming;
    std::string outgoing;
  };

 private:
  int status_of(int result) const;
  Task<bool> receive();
  Task<> flush();

  std::unique_ptr<ByteStream> transport_;
  Buffers buffers_;
  std::shared_ptr<ssl_st> ssl_;
  ReadBuffer received_;
  Mutex flushing_;
};

class TlsClient {
 public:
  /// Trusts the system's authorities, and those in `extra_authorities`, which is PEM.
  explicit TlsClient(std::string extra_authorities = {}) : extra_authorities_(std::move(extra_authorities)) {}

  /// Throws `forbidden` unless the peer's certificate is good for `host`.
  Task<std::unique_ptr<TlsStream>> connect(std::unique_ptr<ByteStream> transport, std::string host) const;

 private:
  ssl_ctx_st* context() const;

  std::string extra_authorities_;
  mutable std::shared_ptr<ssl_ctx_st> context_;  ///< Made at its first use, since reading the system's list is slow.
};

struct ClientHello {
  std::optional<std::string> server_name;
};

/// From the first bytes that a client sent. Nothing if they are only part of a hello; throws if they cannot be one.
std::optional<ClientHello> parse_client_hello(std::string_view bytes);

}  // namespace roost::http
