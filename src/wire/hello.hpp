#pragma once

// The handshake that starts each connection, and discards whatever an older one left in the channel.
//
// A serial port has no end of file that the guest can rely on: after a restore or a crash of the server, the next host
// simply starts talking, perhaps in the middle of a frame. So the guest looks for a hello in all that it reads. Once it
// has an identity, it accepts only hellos that carry its boot id, which no file in transit can contain.
//
//   host:  magic, key (16 bytes), nonce (16 bytes)
//   guest: magic, nonce

#include <optional>
#include <string>

#include "base/id.hpp"
#include "base/stream.hpp"

namespace roost::wire {

/// The host's side. Returns what arrived after the guest's answer.
Task<std::string> greet(ByteStream& channel, BootId boot);

/// The guest's side: the channel as a series of connections, each of which ends where the next hello begins.
class Connections final : public ByteStream {
 public:
  explicit Connections(ByteStream& channel);

  /// Waits for a hello and answers it. Throws `disconnected` if the channel ends first.
  Task<> accept();

  /// From now on, only hellos with the key of the current connection count.
  void pin_key();
  void pin_key(const BootId& boot);

  Task<std::size_t> read(std::span<char> into) override;
  Task<> write(std::string_view bytes) override { return channel_->write(bytes); }
  void close_write() override { channel_->close_write(); }

  /// Moves to another channel, for a transport that does have connections.
  void reset(ByteStream& channel);

 private:
  /// Whether a hello begins in or just before `bytes`. If so, keeps it and what follows in `pending_`.
  bool finds_hello(std::string_view bytes);

  ByteStream* channel_;
  std::string marker_;
  std::string key_;
  std::string tail_;     ///< The last bytes read, in case a hello straddles two reads.
  std::string pending_;  ///< Read from the channel, and not yet used.
  bool at_hello_ = false;
};

}  // namespace roost::wire
