#pragma once

#include <memory>
#include <string>

#include "base/stream.hpp"

namespace roost::http {

/// Speaks TLS over `transport`, to a peer whose certificate the system trusts for `host`.
Task<std::unique_ptr<ByteStream>> connect_tls(std::unique_ptr<ByteStream> transport, std::string host);

}  // namespace roost::http
