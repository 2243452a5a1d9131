#pragma once

// As routes.hpp, for memory.

#include "api/router.hpp"
#include "machine/machines.hpp"
#include "memory/folders.hpp"
#include "memory/memory.hpp"

namespace roost::api {

void add_memory_routes(Router& router, const memory::Memory& memory, const machine::Machines& machines);
void add_search_routes(Router& router, memory::Search& search);
void add_timeline_routes(Router& router, memory::Timeline& timeline);

/// For git and the command `memory` in a machine, within what that machine may see.
Task<http::Response> serve_memory_call(const memory::Memory& memory, machine::Record machine, http::Request& request);

/// Its /memory/search, /memory/show, /memory/links and /memory/lint, as text.
Task<std::string> answer_memory_query(const memory::Memory& memory, UserId owner, memory::Folders folders,
                                      http::Request& request);

}  // namespace roost::api
