#pragma once

// The hosted agent's way to the vault, which needs no machine.

#include "agent/hosted/tool.hpp"

namespace roost::agent {

/// Those that the session's access allows.
std::vector<Tool> memory_tools(const session::Facts& session);

/// The sections of the vault's briefing that the conversation does not hold yet. They go into a message and not into
/// the instructions, which must stay the same for the cache to hold. It gives none rather than fail, or wait long.
Task<std::vector<model::Part>> recall(const Services& services, const session::Facts& session,
                                      const std::vector<model::Message>& conversation);

}  // namespace roost::agent
