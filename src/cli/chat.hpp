#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/async.hpp"

namespace roost::cli {

struct ChatOptions {
  std::string session;
  std::string agent;
  std::int64_t after = 0;      ///< Events up to this one are not shown.
  std::int64_t live_from = 0;  ///< Those before this one are history, whose approvals may have been answered since.

  /// If set, the chat takes only answers to approvals, and ends with this turn.
  std::optional<std::int64_t> only_turn;
};

/// Talks with a model's session at the terminal, which it takes over meanwhile. Gives the exit code.
Task<int> chat(ChatOptions options);

}  // namespace roost::cli
