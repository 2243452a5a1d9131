#pragma once

// The hosted agent's way to the vault, which needs no machine.

#include "agent/hosted/tool.hpp"
#include "memory/search/results.hpp"

namespace roost::agent {

/// Those that the session's access allows.
std::vector<Tool> memory_tools(const session::Facts& session);

/// The sections of the vault's briefing that the conversation does not hold yet. They go into a message and not into
/// the instructions, which must stay the same for the cache to hold. It gives none rather than fail, or wait long.
Task<std::vector<model::Part>> recall(const Services& services, const session::Facts& session,
                                      const std::vector<model::Message>& conversation);

// The parts of those tools that need no session. Each throws in words for a model.
Task<std::string> search_memory(const memory::Memory& memory, memory::Reach reach, Peek input);
Task<std::string> read_note(const memory::Memory& memory, memory::Reach reach, Peek input);
std::string note_path_in(Peek input);
std::string edited_note(const std::optional<std::string>& old, Peek input);

}  // namespace roost::agent
