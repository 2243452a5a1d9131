#pragma once

#include "api/router.hpp"
#include "machine/machines.hpp"
#include "memory/memory.hpp"

namespace roost::api {

/// The Model Context Protocol, over its Streamable HTTP, with no state between two requests.
void add_mcp_route(Router& router, machine::Machines& machines, const memory::Memory& memory);

}  // namespace roost::api
