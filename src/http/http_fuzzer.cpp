// HTTP from a client or a server, and what its messages carry.

#include "base/fuzzing.hpp"
#include "http/inflate.hpp"
#include "http/ip.hpp"
#include "http/multipart.hpp"
#include "http/server.hpp"
#include "http/sse.hpp"

namespace roost::fuzzing {
namespace {

using namespace http;
using namespace std::string_literals;

Task<Response> echo(Request& request) {
  co_return Response{.body = co_await request.read_body(mebibytes(1))};
}

Task<> serve_requests(std::string input) {
  Trickle client(input);
  const Handler handler = echo;
  co_await serve_connection(client, handler);
}

Task<> read_responses(std::string input) {
  Trickle server(input);
  Reader reader(server, Direction::responses);
  while (true) {
    (co_await reader.read_response("GET")).headers.tokens("Connection");
    co_await drain(reader);
  }
}

Task<> read_parts(std::string input) {
  Trickle body(input);
  Multipart parts(body, "multipart/form-data; boundary=b");
  while (co_await parts.next()) co_await drain(parts);
}

Task<> read_events(std::string input) {
  Trickle body(input);
  LineReader lines(body);
  while (co_await lines.next_event()) {
  }
}

Task<> inflate(std::string input) {
  Trickle body(input);
  Inflater unpacked(body);
  co_await read_all(unpacked, mebibytes(1));
}

Task<> read_address(std::string input) {
  require(unescape(escape(input)) == input);
  if (const auto host = normalize_host(input)) require(normalize_host(*host) == host);
  parse_url(input);
  parse_address(input);
  co_return;
}

}  // namespace

std::vector<Parser> parsers() {
  return {{{"POST /a?b=c%20d HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\nGET / "
            "HTTP/1.0\r\n\r\n"},
           serve_requests},
          {{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: a, b\r\n\r\nhi"},
           read_responses},
          {{"--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a\\\"b\"\r\n\r\nhi\r\n--b--\r\n"},
           read_parts},
          {{"event: a\r\ndata: 1\ndata: 2\n\n:\n\n"}, read_events},
          {{gzip("hello hello")}, inflate},
          {{"https://me:pw@example.org:8/a?b", "[::ffff:10.0.0.1]:80"}, read_address}};
}

}  // namespace roost::fuzzing
