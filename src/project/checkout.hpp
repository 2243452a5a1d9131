#pragma once

#include "gateway/repository.hpp"
#include "machine/machine.hpp"

namespace roost::project {

/// Brings /workspace to the repository's branch, with its submodules and the user's commit identity. What it does
/// depends on what is there:
///
///   nothing                  It clones.
///   a clone with no branch   It fetches, as after a project's setup. Untracked files stay, and git ignores them.
///   another session's work   The branch begins where that work stands, as in a fork.
///
/// The branch goes on from what was pushed to it, or else from the base. Without a branch, the base is checked out.
///
/// It is safe to repeat, also after it was interrupted. If git fails, the error quotes it. A task can often do without
/// a submodule, so for those that are missing it gives a warning.
Task<std::optional<std::string>> check_out(std::shared_ptr<machine::Machine> machine, gateway::Repository repository);

}  // namespace roost::project
