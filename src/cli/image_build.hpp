#pragma once

#include "cli/invocation.hpp"

namespace roost::cli {

void add_image_build_commands(std::vector<Command>& commands);

}  // namespace roost::cli
