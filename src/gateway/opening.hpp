#pragma once

#include <optional>
#include <string>

namespace roost::gateway {

enum class Protocol { other, http, tls };

/// What a client's first bytes show.
struct Opening {
  Protocol protocol = Protocol::other;
  std::optional<std::string> server_name;
};

/// Nothing if it takes more bytes to tell. Throws `invalid` for what begins as TLS and is not.
std::optional<Opening> recognize(std::string_view bytes);

}  // namespace roost::gateway
