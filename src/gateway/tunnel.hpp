#pragma once

#include "gateway/passage.hpp"

namespace roost::gateway {

/// Passes bytes both ways untouched, until both have ended. Throws if it is cut short, or the policy ends it.
Task<> run_tunnel(const Passage& passage, ByteStream& client, ByteStream& server, identity::AuditEntry& entry);

}  // namespace roost::gateway
