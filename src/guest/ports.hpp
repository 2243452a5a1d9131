#pragma once

#include "base/stream.hpp"

namespace roost::guest {

/// As wire::Connect. Once it has replied, it throws nothing.
Task<> serve_port(int port, ByteStream& host);

}  // namespace roost::guest
