#pragma once

#include "agent/catalog.hpp"
#include "agent/profile.hpp"
#include "model/models.hpp"

namespace roost::agent {

struct Launch {
  std::string agent;
  const Harness& harness;
  const session::Facts& session;
  std::optional<model::Model> model;
  std::string stand_in;  ///< For the model's key.
  bool has_desktop = false;
};

/// A command that writes the harness's settings in the machine's home, links the profile in, and becomes the harness.
wire::CommandSpec launch_command(const Launch& launch);

/// As ACP lists them. A ${NAME} in them is filled in from `environment`, so a secret can be named and not written.
Json mcp_servers_of(const Profile& profile, const machine::Environment& environment);

}  // namespace roost::agent
