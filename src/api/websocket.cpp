#include "api/websocket.hpp"

#include <openssl/evp.h>

#include "base/digest.hpp"
#include "wire/frame.hpp"

namespace roost::api {
namespace {

enum class Opcode : std::uint8_t { continuation = 0, binary = 2, close = 8, ping = 9, pong = 10 };

constexpr std::size_t largest_control = 125;
constexpr std::size_t largest_frame = 1 << 20;
constexpr Duration ping_interval = 20s;
constexpr Duration patience = 60s;

std::string proof_of(const std::string& key) {
  const auto text = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::string digest(20, '\0');
  if (EVP_Digest(text.data(), text.size(), octets(digest.data()), nullptr, EVP_sha1(), nullptr) != 1)
    fail(ErrorKind::internal, "this host's OpenSSL has no SHA-1, which a WebSocket needs");
  return to_base64(digest);
}

class Relay {
 public:
  Relay(ByteStream& client, std::string received, ByteStream& peer)
      : client_(client), received_(std::move(received)), peer_(peer) {}

  Task<> run() { return race(race(pass_to_peer(), pass_to_client()), keep_pinging()); }

 private:
  struct Frame {
    Opcode opcode;
    std::string payload;
  };

  Task<std::string> take(std::size_t size) {
    while (received_.size() < size) {
      const auto more = co_await buffer_.read(client_);
      if (more.empty()) fail(ErrorKind::disconnected, "the client left");
      received_ += more;
    }
    auto bytes = received_.substr(0, size);
    received_.erase(0, size);
    co_return bytes;
  }

  Task<Frame> receive() {
    const auto head = wire::big_endian(co_await take(2));
    const bool is_control = (head & 0x0800U) != 0;
    auto size = head & 0x7FU;
    if (size > largest_control) size = wire::big_endian(co_await take(size == 126 ? 2 : 8));
    // No extension was agreed, and a client always masks.
    if ((head & 0x7080U) != 0x0080U || size > (is_control ? largest_control : largest_frame))
      fail(ErrorKind::protocol, "the client sent a malformed WebSocket frame");
    const auto mask = co_await take(4);
    Frame frame{static_cast<Opcode>(head >> 8U & 0x0FU), co_await take(size)};
    for (std::size_t at = 0; at < size; ++at) frame.payload[at] = static_cast<char>(frame.payload[at] ^ mask[at % 4]);
    co_return frame;
  }

  Task<> send(Opcode opcode, std::string_view payload) {
    const int size_bytes = payload.size() <= largest_control ? 0 : payload.size() <= 0xFFFF ? 2 : 8;
    std::string frame(1, static_cast<char>(0x80U | static_cast<unsigned>(opcode)));
    frame += static_cast<char>(size_bytes == 0 ? payload.size() : size_bytes == 2 ? 126 : 127);
    wire::append_big_endian(frame, payload.size(), size_bytes);
    frame += payload;
    const auto turn = co_await writing_.lock();
    co_await within(patience, "the client", client_.write(frame));
  }

  Task<> pass_to_peer() {
    while (true) {
      const auto frame = co_await within(patience, "the client", receive());
      if (frame.opcode == Opcode::binary || frame.opcode == Opcode::continuation) {
        co_await within(patience, "the machine", peer_.write(frame.payload));
      } else if (frame.opcode == Opcode::ping) {
        co_await send(Opcode::pong, frame.payload);
      } else if (frame.opcode != Opcode::pong) {
        co_return co_await send(Opcode::close, "");
      }
    }
  }

  Task<> pass_to_client() {
    ReadBuffer buffer;
    while (true) {
      const auto bytes = co_await buffer.read(peer_);
      if (bytes.empty()) co_return co_await send(Opcode::close, "");
      co_await send(Opcode::binary, bytes);
    }
  }

  /// A phone that loses its network closes nothing.
  Task<> keep_pinging() {
    while (true) {
      co_await sleep_for(ping_interval);
      co_await send(Opcode::ping, "");
    }
  }

  ByteStream& client_;
  std::string received_;
  ByteStream& peer_;
  ReadBuffer buffer_;
  Mutex writing_;
};

}  // namespace

http::Response accept_websocket(const http::Head& request) {
  const auto key = request.headers.find("Sec-WebSocket-Key");
  if (!key || std::ranges::count(request.headers.tokens("Upgrade"), "websocket") == 0 ||
      request.headers.find("Sec-WebSocket-Version") != "13") {
    fail(ErrorKind::invalid, "this route takes only a WebSocket, of version 13; a proxy must pass on Upgrade");
  }
  http::Response response{101};
  response.headers.add("Upgrade", "websocket");
  response.headers.add("Connection", "Upgrade");
  response.headers.add("Sec-WebSocket-Accept", proof_of(*key));
  // Some VNC clients insist on it.
  if (std::ranges::count(request.headers.tokens("Sec-WebSocket-Protocol"), "binary") > 0)
    response.headers.add("Sec-WebSocket-Protocol", "binary");
  return response;
}

Task<> relay_websocket(ByteStream& client, std::string received, ByteStream& peer) {
  Relay relay(client, std::move(received), peer);
  co_await relay.run();
}

}  // namespace roost::api
