#pragma once

#include "fleet/seat.hpp"
#include "http/server.hpp"

namespace roost::fleet {

/// Lets any server answer any request. One that does not lead passes each connection to the one that does, byte for
/// byte, and so carries streams and WebSockets too. While none leads, connections wait.
class Front {
 public:
  /// Servers know each other by `key`.
  Front(Seat& seat, std::string key) : seat_(seat), key_(std::move(key)) {}

  /// Until it is cancelled.
  Task<> run(Fd clients, http::TlsServer* tls, Fd peers);

  /// For the leader, once it is ready: answers them here, until it is cancelled.
  Task<> answer_with(http::Handler handler);

 private:
  Task<> take_client(std::unique_ptr<ByteStream> client, bool may_relay);
  Task<> take_peer(std::unique_ptr<ByteStream> peer);
  Task<bool> relay(ByteStream& client, Lease leader);

  Seat& seat_;
  std::string key_;
  std::function<void(std::unique_ptr<ByteStream>)> answer_;
};

}  // namespace roost::fleet
