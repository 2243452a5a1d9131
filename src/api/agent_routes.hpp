#pragma once

// As routes.hpp, for what agents with a model need.

#include "agent/roster.hpp"
#include "api/router.hpp"
#include "session/webhooks.hpp"

namespace roost::api {

void add_agent_routes(Router& router, agent::Roster& roster, agent::Profiles& profiles,
                      const machine::Machines& machines);
void add_model_routes(Router& router, model::Models& models);
void add_usage_routes(Router& router, usage::Ledger& ledger, usage::Prices& prices);
void add_tool_routes(Router& router, agent::ToolServers& servers);
void add_schedule_routes(Router& router, session::Schedules& schedules);
void add_webhook_routes(Router& router, session::Webhooks& webhooks);

/// Answers a program in a machine, on /run/roost/host.sock. It needs no token: its channel says who it is.
Task<> serve_host_calls(const agent::Services& services, const machine::Machines& machines,
                        const machine::Origin& origin, std::unique_ptr<ByteStream> stream);

}  // namespace roost::api
