#include "gateway/websocket.hpp"

#include "base/error.hpp"
#include "wire/frame.hpp"

namespace roost::gateway {
namespace {

constexpr std::size_t largest_piece = 64 << 10;
constexpr std::size_t largest_control = 125;

struct FrameHead {
  bool is_final = false;
  std::uint8_t opcode = 0;  ///< 0 goes on with a message.
  std::uint64_t size = 0;

  bool is_control() const { return opcode >= 8; }
};

Task<std::string> take(ByteSource& source, std::size_t size) {
  std::string bytes(size, '\0');
  if (!co_await read_exactly(source, bytes))
    fail(ErrorKind::disconnected, "the WebSocket ended in the middle of a frame");
  co_return bytes;
}

Task<std::optional<FrameHead>> read_frame_head(ByteSource& server) {
  std::array<char, 2> bytes{};
  if (!co_await read_exactly(server, bytes)) co_return std::nullopt;
  FrameHead head{(bytes[0] & 0x80) != 0, static_cast<std::uint8_t>(bytes[0] & 0x0F),
                 static_cast<std::uint64_t>(bytes[1] & 0x7F)};
  // No extension was offered, and a server never masks. Either would hide a secret.
  if ((bytes[0] & 0x70) != 0 || (bytes[1] & 0x80) != 0 || (head.is_control() && head.size > largest_control)) {
    fail(ErrorKind::protocol, "the server sent a malformed WebSocket frame");
  }
  if (head.size > largest_control) head.size = wire::big_endian(co_await take(server, head.size == 126 ? 2 : 8));
  co_return head;
}

std::string make_frame(bool is_final, std::uint8_t opcode, std::string_view payload) {
  const int size_bytes = payload.size() <= largest_control ? 0 : payload.size() <= 0xFFFF ? 2 : 8;
  std::string frame(1, static_cast<char>((is_final ? 0x80 : 0) | opcode));
  frame += static_cast<char>(size_bytes == 0 ? payload.size() : size_bytes == 2 ? 126 : 127);
  wire::append_big_endian(frame, payload.size(), size_bytes);
  return frame.append(payload);
}

}  // namespace

Task<> scrub_frames(ByteSource& server, ByteSink& client, Scrubber& scrubber) {
  while (auto head = co_await read_frame_head(server)) {
    if (head->is_control()) {
      const auto payload = scrubber.whole(co_await take(server, head->size));
      co_await client.write(make_frame(true, head->opcode, payload.substr(0, largest_control)));
      continue;
    }
    do {
      const auto piece = co_await take(server, std::min<std::uint64_t>(head->size, largest_piece));
      head->size -= piece.size();
      const bool ends_message = head->is_final && head->size == 0;
      std::string payload(scrubber.feed(piece));
      if (ends_message) payload += scrubber.finish();
      co_await client.write(make_frame(ends_message, std::exchange(head->opcode, 0), payload));
    } while (head->size > 0);
  }
}

}  // namespace roost::gateway
