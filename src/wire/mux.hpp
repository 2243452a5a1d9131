#pragma once

#include <functional>
#include <memory>

#include "base/stream.hpp"

namespace roost::wire {

enum class Side { host, guest };

/// Many streams over one, each with back-pressure of its own. It trusts nothing that the peer sends, and the memory
/// that a peer can make it hold is bounded.
///
/// A stream may outlive the Mux; it then throws `disconnected`. Destroying a stream that is still open resets it.
class Mux {
 public:
  using Accept = std::function<void(std::unique_ptr<ByteStream>)>;

  /// `accept` gets each stream that the peer opens.
  Mux(Side side, Accept accept);
  Mux(const Mux&) = delete;
  Mux& operator=(const Mux&) = delete;
  ~Mux();

  /// Moves bytes until the transport ends or the peer breaks the protocol, and throws to say which. `received` is what
  /// was already read from the transport. However it ends, every stream dies with it.
  Task<> run(ByteStream& transport, std::string received);

  std::unique_ptr<ByteStream> open();

 private:
  struct Session;
  class Stream;
  std::shared_ptr<Session> session_;
};

}  // namespace roost::wire
