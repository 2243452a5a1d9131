#pragma once

#include "gateway/passage.hpp"

namespace roost::gateway {

/// Carries one TCP connection from a machine, or tells it why not.
Task<> serve_connection(const Services& services, const machine::Origin& origin, wire::Egress wanted,
                        std::unique_ptr<ByteStream> stream);

}  // namespace roost::gateway
