#pragma once

#include "base/stream.hpp"
#include "gateway/scrubber.hpp"

namespace roost::gateway {

/// Passes on a WebSocket server's frames (RFC 6455, section 5), with the secrets taken out of each message. A large
/// frame becomes several, so none is ever held whole. Ends when the server does.
Task<> scrub_frames(ByteSource& server, ByteSink& client, Scrubber& scrubber);

}  // namespace roost::gateway
