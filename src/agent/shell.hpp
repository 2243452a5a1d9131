#pragma once

#include "session/agent.hpp"

namespace roost::agent {

/// Runs each message as a bash command, as `user` in /workspace. It needs no model.
std::unique_ptr<session::Agent> make_shell_agent();

}  // namespace roost::agent
