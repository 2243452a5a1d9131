#pragma once

#include <string>

#include "base/async.hpp"

namespace roost::cli {

/// What has changed in a session's /workspace, as git shows it.
Task<std::string> fetch_diff(const std::string& session_path);

}  // namespace roost::cli
