#pragma once

// The frames of the yamux specification (hashicorp/yamux, spec.md).

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace roost::wire {

/// How many bytes a stream may have in flight. No data frame can be larger.
inline constexpr std::uint32_t window_size = 256 << 10;

enum class FrameType : std::uint8_t { data = 0, window_update = 1, ping = 2, go_away = 3 };

namespace flag {
inline constexpr std::uint16_t syn = 1;
inline constexpr std::uint16_t ack = 2;
inline constexpr std::uint16_t fin = 4;
inline constexpr std::uint16_t rst = 8;
}  // namespace flag

struct Frame {
  FrameType type = FrameType::data;
  std::uint16_t flags = 0;
  std::uint32_t stream = 0;

  /// The window's growth, the ping's value or the reason to go away. Unused in a data frame.
  std::uint32_t value = 0;
  std::string_view payload;

  bool operator==(const Frame&) const = default;
};

void append_frame(std::string& out, const Frame& frame);

class FrameParser {
 public:
  void feed(std::string_view bytes);

  /// Like feed(), with no copy: read into room(), and then say how much came.
  std::span<char> room();
  void fed(std::size_t size) { end_ += size; }

  /// The next whole frame, whose payload lasts until the next feed() or room(). Throws `protocol` as soon as a header
  /// is wrong, so it never buffers more than one lawful frame.
  std::optional<Frame> next();

 private:
  std::string buffer_;
  std::size_t consumed_ = 0;
  std::size_t end_ = 0;
};

void append_big_endian(std::string& out, std::uint64_t number, int size);
std::uint64_t big_endian(std::string_view bytes);

}  // namespace roost::wire
