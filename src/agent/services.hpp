#pragma once

#include "agent/acp/installer.hpp"
#include "agent/mcp/tool_calls.hpp"
#include "agent/profile.hpp"
#include "model/client.hpp"
#include "session/schedules.hpp"

namespace roost::agent {

/// What all agents with a model share.
struct Services {
  store::Database& database;
  approval::Approvals& approvals;
  gateway::Gateway& gateway;
  const model::Models& models;
  const model::Client& client;
  session::EventLog& log;
  session::Sessions& sessions;
  session::Schedules& schedules;
  Profiles& profiles;
  Installer& installer;
  ToolServers& tool_servers;
  ToolCalls& tool_calls;
  const memory::Memory& memory;
  machine::Machines& machines;
};

}  // namespace roost::agent
