#pragma once

#include "machine/machine.hpp"

namespace roost::machine {

/// The reason in a paused machine's row, from which a later server tells the cause.
std::string explain(SleepCause cause);

}  // namespace roost::machine
