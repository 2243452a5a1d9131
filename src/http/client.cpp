#include "http/client.hpp"

#include "http/tcp.hpp"
#include "http/tls.hpp"

namespace roost::http {

ClientResponse::ClientResponse(std::unique_ptr<ByteStream> connection)
    : connection_(std::move(connection)), reader_(*connection_, Direction::responses) {}

Task<std::unique_ptr<ClientResponse>> ClientResponse::fetch(BaseUrl server, ClientRequest request) {
  const auto connecting = "connecting to " + server.authority;
  std::unique_ptr<ByteStream> connection =
      std::make_unique<FdStream>(co_await within(15s, connecting, connect_tcp(server.address)));
  if (server.tls) {
    static const TlsClient tls;
    connection = co_await within(15s, connecting, tls.connect(std::move(connection), server.address.host));
  }
  co_return co_await exchange(std::move(connection), std::move(server), std::move(request));
}

Task<std::unique_ptr<ClientResponse>> ClientResponse::exchange(std::unique_ptr<ByteStream> connection, BaseUrl server,
                                                               ClientRequest request) {
  auto response = std::make_unique<ClientResponse>(std::move(connection));
  // Both at once, since a refusal can come before the body is all sent.
  co_await race(response->send(server, request), response->receive_head(request.method));
  co_return response;
}

Task<> ClientResponse::send(const BaseUrl& server, const ClientRequest& request) {
  auto text = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n{}", request.method, server.prefix,
                          request.target, server.authority, request.headers.serialize());
  try {
    if (request.upload == nullptr) {
      co_await connection_->write(text + fmt::format("Content-Length: {}\r\n\r\n", request.body.size()) + request.body);
    } else if (request.upload_size) {
      co_await connection_->write(text + fmt::format("Content-Length: {}\r\n\r\n", request.upload_size->count));
      co_await copy(*request.upload, *connection_);
    } else {
      co_await connection_->write(text + "Transfer-Encoding: chunked\r\n\r\n");
      ChunkedSink chunks(*connection_);
      co_await copy(*request.upload, chunks);
      co_await chunks.finish();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) throw;
  }
  co_await forever();
}

Task<> ClientResponse::receive_head(std::string_view method) {
  head_ = co_await reader_.read_response(method);
}

}  // namespace roost::http
