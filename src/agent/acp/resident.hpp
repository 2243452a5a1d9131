#pragma once

#include "agent/services.hpp"

namespace roost::agent {

/// Runs a harness in the session's machine. One process serves turn after turn, through pauses and restarts of the
/// server; after a stop, a new one resumes the conversation.
std::unique_ptr<session::Agent> make_resident_agent(const Services& services, std::string name, Harness harness);

}  // namespace roost::agent
