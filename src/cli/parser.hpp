#pragma once

#include "cli/invocation.hpp"

namespace roost::cli {

/// Finds the command that `arguments` name and runs it. Gives the exit code, after saying what went wrong.
int run(const std::vector<Command>& commands, std::vector<std::string> arguments);

}  // namespace roost::cli
