#include "cli/commands.hpp"

namespace roost::cli {

void add_github_commands(std::vector<Command>&) {}

}  // namespace roost::cli
