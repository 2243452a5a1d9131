#pragma once

#include "agent/services.hpp"

namespace roost::agent {

/// Roost's own loop. It runs in the server, and makes a machine only when a tool needs one.
std::unique_ptr<session::Agent> make_hosted_agent(const Services& services, Persona persona);

}  // namespace roost::agent
