#pragma once

#include "agent/hosted/tool.hpp"

namespace roost::agent {

/// The desktop's tools, if the session's machine has one, or will when it is made.
Task<std::vector<Tool>> screen_tools(const Services& services, const session::Turn& turn);

/// Takes all but the latest screenshots out of the conversation, several at a time, since each change costs the cache.
void forget_old_screenshots(Journal& journal);

}  // namespace roost::agent
