#pragma once

// The server's side of a WebSocket (RFC 6455) whose binary messages are one stream of bytes.

#include "http/server.hpp"

namespace roost::api {

/// The 101 for a request, still without its `take_over`. Throws `invalid` if the request asks for no WebSocket.
http::Response accept_websocket(const http::Head& request);

/// Until either side ends, or the client has not answered a ping for a minute. `received` is as for `take_over`.
Task<> relay_websocket(ByteStream& client, std::string received, ByteStream& peer);

}  // namespace roost::api
