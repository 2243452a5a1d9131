#include "fleet/front.hpp"

#include "fleet/protocol.hpp"
#include "http/shared_key.hpp"

namespace roost::fleet {
namespace {

/// Beyond the lease, for a new leader to read its rows.
constexpr Duration opening_time = 30s;

Task<> serve(std::unique_ptr<ByteStream> connection, const http::Handler& handler) {
  co_await http::serve_connection(*connection, handler);
}

Task<http::Response> refuse(http::Request& /*request*/) {
  fail(ErrorKind::unavailable, "no server of the fleet is leading; is PostgreSQL up?");
}

}  // namespace

Task<> Front::run(Fd clients, http::TlsServer* tls, Fd peers) {
  const auto on_client = [this](std::unique_ptr<ByteStream> client) { return take_client(std::move(client), true); };
  return both(http::accept_connections(std::move(clients), on_client, tls),
              http::accept_connections(std::move(peers), std::bind_front(&Front::take_peer, this)));
}

Task<> Front::answer_with(http::Handler handler) {
  Scope connections;
  answer_ = [&](std::unique_ptr<ByteStream> connection) { connections.spawn(serve(std::move(connection), handler)); };
  const auto close = [&]() -> Task<> {
    answer_ = nullptr;
    co_await connections.close();
  };
  co_await finally(forever(), close());
}

Task<> Front::take_client(std::unique_ptr<ByteStream> client, bool may_relay) {
  for (const auto deadline = Clock::now() + seat_.lease_time() + opening_time; Clock::now() < deadline;) {
    if (answer_) co_return answer_(std::move(client));
    if (!seat_.leads() && !may_relay) co_return;
    if (const auto leader = seat_.leader(); !seat_.leads() && leader && co_await relay(*client, *leader)) co_return;
    co_await sleep_for(100ms);
  }
  co_await serve(std::move(client), refuse);
}

Task<> Front::take_peer(std::unique_ptr<ByteStream> peer) {
  try {
    peer = co_await within(10s, "the handshake", http::accept_with_key(std::move(peer), key_));
    // The other sends nothing of its client's before this, and so can still turn to another server.
    if (!seat_.leads()) co_return;
    co_await peer->write(wire::encode_reply(wire::Done{}));
  } catch (const Error&) {
    co_return;
  }
  co_await take_client(std::move(peer), false);
}

/// False if the leader could not be reached, and nothing was passed on.
Task<bool> Front::relay(ByteStream& client, Lease leader) {
  std::unique_ptr<ByteStream> upstream;
  const auto connect = [&]() -> Task<> {
    upstream = co_await http::connect_with_key(std::make_unique<FdStream>(co_await dial(leader.address)), key_);
    co_await wire::read_reply<wire::Done>(*upstream);
  };
  try {
    co_await within(connect_patience, "connecting", connect());
  } catch (const Error&) {
    co_return false;
  }
  try {
    co_await race(both(forward(client, *upstream), forward(*upstream, client)), seat_.until_term_ends(leader.epoch));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the client sees its connection end, as it would there
  }
  co_return true;
}

}  // namespace roost::fleet
