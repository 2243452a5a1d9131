#pragma once

#include "machine/hooks.hpp"

namespace roost::machine {

/// Starts an image's start command, and waits until its ready command succeeds. Returns what went wrong, if anything.
Task<std::optional<std::string>> run_startup(Guest& guest, image::Config config, Environment environment);

}  // namespace roost::machine
