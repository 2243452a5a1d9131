#include "http/server.hpp"

#include "base/log.hpp"
#include "http/tcp.hpp"
#include "http/tls_server.hpp"

namespace roost::http {
namespace {

constexpr Duration patience = 60s;

/// A stream that names its length must keep to it.
bool is_chunked(const Response& response, const Head& request) {
  return request.is_http_1_1 && !response.headers.find("Content-Length");
}

/// Browsers send these as they are, and a query's lone percent sign too, though a URL may not hold them.
std::string with_loose_characters_escaped(std::string_view target) {
  std::string text;
  const auto query = target.find('?');
  for (std::size_t at = 0; at < target.size(); ++at) {
    const auto one = target.substr(at, 1);
    const bool is_lone = one == "%" && at > query && unescape(target.substr(at, 3)) == target.substr(at, 3);
    text += is_lone || one.find_first_of("[]{}|^`\\") == 0 ? escape(one) : std::string(one);
  }
  return text;
}

std::string serialize_head(const Response& response, const Head& request, bool keep_alive) {
  auto headers = response.headers;
  if (!headers.find("Cache-Control")) headers.add("Cache-Control", "no-store");
  headers.set("X-Content-Type-Options", "nosniff");
  auto text = fmt::format("HTTP/1.1 {} {}\r\n{}", response.status, reason_phrase(response.status), headers.serialize());
  if (response.take_over) return text + "\r\n";
  if (!keep_alive) text += "Connection: close\r\n";
  if (response.status == 204 || response.status == 304) return text + "\r\n";
  if (!response.stream) return text + fmt::format("Content-Length: {}\r\n\r\n", response.body.size());
  return text + (is_chunked(response, request) ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n");
}

Task<> send(ByteStream& connection, Reader& reader, const Response& response, const Head& request, bool keep_alive) {
  const bool has_body = request.method != "HEAD";
  co_await connection.write(serialize_head(response, request, keep_alive).append(has_body ? response.body : ""));
  if (!response.stream || !has_body) co_return;

  ChunkedSink chunks(connection);
  const auto notice_departure = [&]() -> Task<> {
    co_await reader.until_closed();
    fail(ErrorKind::disconnected, "the client left");
  };
  const bool has_chunks = is_chunked(response, request);
  co_await race(response.stream(has_chunks ? static_cast<ByteSink&>(chunks) : connection), notice_departure());
  if (has_chunks) co_await chunks.finish();
}

/// Closing with unread input would reset the connection, and the client might never see our answer.
Task<> linger(ByteStream& connection) {
  connection.close_write();
  co_await race(drain(connection), sleep_for(5s));
}

/// Returns whether the connection can take another request.
Task<bool> serve_request(ByteStream& connection, Reader& reader, const Handler& handler) {
  Head head;
  Response response;
  try {
    auto next = co_await within(patience, "the request", reader.read_head());
    if (!next) co_return false;
    head = *next;
    Request request(std::move(*next), reader, connection);
    response = co_await handler(request);
  } catch (const Error& error) {
    const bool has_head = !head.method.empty();
    if (!has_head && (error.kind() == ErrorKind::timeout || error.kind() == ErrorKind::disconnected)) throw;
    if (error.kind() == ErrorKind::internal) log::warn("a request failed: {}", error.what());
    response = problem_response(error, !has_head && error.kind() == ErrorKind::too_large ? 431 : error.http_status());
  }
  const bool keep_alive = head.keep_alive && head.is_http_1_1 && reader.is_body_done();
  co_await send(connection, reader, response, head, keep_alive);
  if (response.take_over) co_await response.take_over(connection, reader.take_rest());
  co_return keep_alive && !response.take_over;
}

Task<> serve_socket(Fd socket, const ConnectionHandler& handler, TlsServer* tls) {
  tune_tcp(socket);
  const bool is_remote = tls != nullptr && !is_from_this_host(socket);
  std::unique_ptr<ByteStream> connection = std::make_unique<FdStream>(std::move(socket));
  try {
    if (tls != nullptr) connection = co_await within(patience, "TLS", tls->accept(std::move(connection), is_remote));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    co_return;
  }
  co_await handler(std::move(connection));
}

Task<> accept_all(FdStream& listener, Scope& connections, const ConnectionHandler& handler, TlsServer* tls) {
  while (true) {
    try {
      while (true) connections.spawn(serve_socket(co_await listener.accept(), handler, tls));
    } catch (const Error& error) {
      log::warn("{}", error.what());
    }
    // Out of descriptors, most likely. Some will come back.
    co_await sleep_for(500ms);
  }
}

}  // namespace

Request::Request(Head head, Reader& reader, ByteSink& client)
    : head_(std::move(head)),
      target_(parse_target(with_loose_characters_escaped(head_.target))),
      reader_(reader),
      client_(client),
      awaits_go_ahead_(head_.headers.find("Expect") == "100-continue") {}

Task<std::size_t> Request::read(std::span<char> into) {
  if (std::exchange(awaits_go_ahead_, false)) co_await client_.write("HTTP/1.1 100 Continue\r\n\r\n");
  co_return co_await within(patience, "the next part of the request's body", reader_.read(into));
}

Task<std::string> Request::read_body(Bytes limit) {
  if (head_.content_length > limit) {
    fail(ErrorKind::too_large, "the request's body is larger than the limit of {}", to_string(limit));
  }
  return read_all(*this, limit);
}

Task<> serve_connection(ByteStream& connection, const Handler& handler) {
  try {
    Reader reader(connection, Direction::requests);
    while (co_await serve_request(connection, reader, handler)) {
    }
    co_await linger(connection);
  } catch (const Error& error) {
    // Clients leave, and streams are cut short, in the normal course of things.
    if (error.kind() == ErrorKind::internal) log::warn("a response failed: {}", error.what());
  }
}

Task<> serve(Fd listener, Handler handler, TlsServer* tls) {
  const auto answer = [&](std::unique_ptr<ByteStream> connection) -> Task<> {
    co_await serve_connection(*connection, handler);
  };
  co_await accept_connections(std::move(listener), answer, tls);
}

Task<> accept_connections(Fd listener, ConnectionHandler handler, TlsServer* tls) {
  FdStream socket(std::move(listener));
  Scope connections;
  co_await finally(accept_all(socket, connections, handler, tls), connections.close());
}

}  // namespace roost::http
