#include "cli/commands.hpp"

namespace roost::cli {

void add_search_commands(std::vector<Command>&) {}

}  // namespace roost::cli
