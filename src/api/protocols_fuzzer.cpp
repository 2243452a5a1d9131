// WebSocket frames, Connect's envelopes, and the headers that cross a preview.

#include "api/e2b/rpc.hpp"
#include "api/preview_headers.hpp"
#include "api/websocket.hpp"
#include "base/fuzzing.hpp"

namespace roost::fuzzing {
namespace {

using namespace api;
using namespace std::string_literals;

/// It takes all, and says nothing.
struct Listener final : ByteStream {
  Task<std::size_t> read(std::span<char> /*into*/) override {
    co_await forever();
    co_return 0;
  }
  Task<> write(std::string_view /*bytes*/) override { co_return; }
  void close_write() override {}
};

Task<> read_frames(std::string input) {
  Trickle client(input);
  Listener peer;
  co_await relay_websocket(client, "", peer);
}

Task<> read_envelopes(std::string input) {
  Trickle body(input);
  while (co_await e2b::read_message(body)) {
  }
}

Task<> pass_request(std::string input) {
  Trickle client(input);
  http::Reader reader(client, http::Direction::requests);
  const auto head = co_await reader.read_head();
  if (!head) co_return;
  cookies_named(*head, "a");
  is_from_own_page(*head, "http://h:1");
  for (const auto& text : {head_for_guest(*head, 80), head_for_service(*head, "h")})
    require(text.find("\r\n\r\n") == text.size() - 4);
}

Task<> pass_response(std::string input) {
  Trickle server(input);
  http::Reader reader(server, http::Direction::responses);
  const auto head = co_await reader.read_response("GET");
  headers_for_browser(head, 80);
  headers_from_service(head);
}

}  // namespace

std::vector<Parser> parsers() {
  return {
      {{"\x82\x82mask\1\2\x89\x80mask\x88\x80mask"}, read_frames},
      {{"\0\0\0\0\2{}"s}, read_envelopes},
      {{"GET / HTTP/1.1\r\nHost: h:1\r\nOrigin: http://h:1\r\nReferer: http://h:1/a\r\nCookie: a=b; roost_c=d\r\n\r\n"},
       pass_request},
      {{"HTTP/1.1 302 Found\r\nLocation: http://localhost:80/a\r\nSet-Cookie: a=b; Domain=h; Path=/\r\n\r\n"},
       pass_response}};
}

}  // namespace roost::fuzzing
