#pragma once

#include "memory/memory.hpp"
#include "session/agent.hpp"

namespace roost::session {

/// Hands a turn to the timeline, in the transaction that finishes it, if its session may write there.
void record_turn(memory::Timeline& timeline, store::Transaction& sql, const Turn& turn, const Outcome& outcome);

}  // namespace roost::session
