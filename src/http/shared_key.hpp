#pragma once

#include "http/tls.hpp"

namespace roost::http {

// TLS 1.3 between two programs that know the same secret. Each proves that to the other, and neither has a certificate.
// Both throw `forbidden` or `disconnected` if the secrets differ.

Task<std::unique_ptr<TlsStream>> connect_with_key(std::unique_ptr<ByteStream> transport, std::string secret);
Task<std::unique_ptr<TlsStream>> accept_with_key(std::unique_ptr<ByteStream> transport, std::string secret);

}  // namespace roost::http
