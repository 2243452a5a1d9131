#include "cli/commands.hpp"

namespace roost::cli {

void add_timeline_commands(std::vector<Command>&) {}

}  // namespace roost::cli
