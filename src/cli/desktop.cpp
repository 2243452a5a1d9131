#include "cli/commands.hpp"

namespace roost::cli {

void add_desktop_commands(std::vector<Command>&) {}

}  // namespace roost::cli
