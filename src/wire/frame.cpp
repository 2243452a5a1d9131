#include "wire/frame.hpp"

#include <cstring>

#include "base/error.hpp"

namespace roost::wire {
namespace {

constexpr std::size_t header_size = 12;

Frame parse_header(std::string_view header) {
  const auto version = big_endian(header.substr(0, 1));
  const auto type = big_endian(header.substr(1, 1));
  const auto flags = big_endian(header.substr(2, 2));
  if (version != 0 || type > 3 || flags > 15) {
    fail(ErrorKind::protocol, "a garbled frame arrived (version {}, type {}, flags {})", version, type, flags);
  }
  const Frame frame{.type = static_cast<FrameType>(type),
                    .flags = static_cast<std::uint16_t>(flags),
                    .stream = static_cast<std::uint32_t>(big_endian(header.substr(4, 4))),
                    .value = static_cast<std::uint32_t>(big_endian(header.substr(8, 4)))};
  const bool about_session = frame.type == FrameType::ping || frame.type == FrameType::go_away;
  if (about_session != (frame.stream == 0)) {
    fail(ErrorKind::protocol, "a garbled frame arrived (type {} on stream {})", type, frame.stream);
  }
  if (frame.type == FrameType::data && frame.value > window_size) {
    fail(ErrorKind::protocol, "an oversized frame arrived ({} bytes)", frame.value);
  }
  return frame;
}

}  // namespace

void append_big_endian(std::string& out, std::uint64_t number, int size) {
  while (size-- > 0) out.push_back(static_cast<char>(number >> (8 * size)));
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) number = number << 8 | byte;
  return number;
}

void append_frame(std::string& out, const Frame& frame) {
  out += {'\0', static_cast<char>(frame.type)};
  append_big_endian(out, frame.flags, 2);
  append_big_endian(out, frame.stream, 4);
  append_big_endian(out, frame.type == FrameType::data ? frame.payload.size() : frame.value, 4);
  out.append(frame.payload);
}

void FrameParser::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto into = room();
    const auto size = bytes.copy(into.data(), into.size());
    fed(size);
    bytes.remove_prefix(size);
  }
}

std::span<char> FrameParser::room() {
  constexpr std::size_t least = 4 << 10;
  if (consumed_ == end_) consumed_ = end_ = 0;
  // It grows with the traffic, and a frame that is only partly there is moved only when it has to be.
  if (buffer_.size() - end_ < least && consumed_ > 0 && buffer_.size() >= window_size) {
    std::memmove(buffer_.data(), buffer_.data() + consumed_, end_ - consumed_);
    end_ -= std::exchange(consumed_, 0);
  }
  if (buffer_.size() - end_ < least) buffer_.resize(std::max(2 * least, buffer_.size() * 2));
  return std::span(buffer_).subspan(end_);
}

std::optional<Frame> FrameParser::next() {
  const auto rest = std::string_view(buffer_).substr(consumed_, end_ - consumed_);
  if (rest.size() < header_size) return std::nullopt;
  auto frame = parse_header(rest.substr(0, header_size));
  if (frame.type == FrameType::data) {
    if (rest.size() < header_size + frame.value) return std::nullopt;
    frame.payload = rest.substr(header_size, std::exchange(frame.value, 0));
  }
  consumed_ += header_size + frame.payload.size();
  return frame;
}

}  // namespace roost::wire
