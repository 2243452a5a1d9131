#pragma once

#include <memory>

#include "http/message.hpp"

namespace roost::http {

enum class Direction { requests, responses };

/// Reads one HTTP/1 message after another from any byte stream. As a source, it gives the current message's body.
/// Malformed input throws `invalid`, and a head of more than 32 KiB throws `too_large`.
class Reader final : public ByteSource {
 public:
  Reader(ByteSource& source, Direction direction);
  ~Reader() override;

  /// Nothing if the stream ends between two messages.
  Task<std::optional<Head>> read_head();

  /// The same for a response, past any that are only informational. Whether it has a body depends on `method`.
  Task<Head> read_response(std::string_view method);

  /// What arrived after the last message, for a connection that turns to another protocol.
  std::string take_rest() { return std::exchange(input_, {}); }
  Task<std::size_t> read(std::span<char> into) override;
  bool is_body_done() const;

  /// Ends when the peer closes. What it sends meanwhile is kept for the next message.
  Task<> until_closed();

 private:
  struct Parser;

  Task<std::optional<Head>> read_next(bool has_no_body);
  Task<std::size_t> read_counted(std::span<char> into);
  Task<bool> fill();
  Task<bool> advance();

  ByteSource& source_;
  Direction direction_;
  std::unique_ptr<Parser> parser_;
  std::string input_;
  ReadBuffer buffer_;
  /// What is left of a body of known length. It needs no parser, and so is not copied on its way.
  std::optional<std::int64_t> remaining_;
};

std::string reason_phrase(int status);

}  // namespace roost::http
