#pragma once

#include "gateway/repository.hpp"
#include "machine/machine.hpp"

namespace roost::project {

/// Clones the repository into /workspace, and makes its branch. It is safe to repeat, also after it was interrupted. If
/// git fails, the error quotes it.
Task<> check_out(std::shared_ptr<machine::Machine> machine, gateway::Repository repository);

}  // namespace roost::project
