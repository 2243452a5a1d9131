#include "cli/commands.hpp"

namespace roost::cli {

void add_preview_commands(std::vector<Command>&) {}

}  // namespace roost::cli
