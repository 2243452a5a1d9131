#pragma once

#include "http/reader.hpp"
#include "http/url.hpp"

namespace roost::http {

class TlsServer;

/// A request whose body is still on its way. As a source, it gives that body.
class Request final : public ByteSource {
 public:
  Request(Head head, Reader& reader, ByteSink& client);

  const Head& head() const { return head_; }
  const Target& target() const { return target_; }

  Task<std::size_t> read(std::span<char> into) override;

  /// The whole body. One that says it is too large is refused before it is read.
  Task<std::string> read_body(Bytes limit);

  /// For a handler that may wait for long to race against. Call it once the body is read.
  Task<> until_client_leaves() { return reader_.until_closed(); }

 private:
  Head head_;
  Target target_;
  Reader& reader_;
  ByteSink& client_;
  bool awaits_go_ahead_;
};

/// An Error that it throws becomes a problem document.
using Handler = std::function<Task<Response>(Request&)>;

/// Answers the requests of one connection.
Task<> serve_connection(ByteStream& connection, const Handler& handler);

using ConnectionHandler = std::function<Task<>(std::unique_ptr<ByteStream>)>;

/// Hands over every connection to a listening TCP socket, until it is cancelled. With `tls`, only this host may do
/// without.
Task<> accept_connections(Fd listener, ConnectionHandler handler, TlsServer* tls = nullptr);

/// The same, and answers their requests.
Task<> serve(Fd listener, Handler handler, TlsServer* tls = nullptr);

}  // namespace roost::http
