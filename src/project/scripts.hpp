#pragma once

// A project's scripts, as they run in a machine.

#include "project/definition.hpp"

namespace roost::project {

/// The end of what a setup has printed.
class SetupLog {
 public:
  void append(std::string_view bytes);

  /// How many bytes there have been.
  std::int64_t size() const { return dropped_ + std::ssize(bytes_); }

  /// What is kept of those from `offset` on.
  std::string_view since(std::int64_t offset) const;
  std::string last_lines() const;

 private:
  std::string bytes_;
  std::int64_t dropped_ = 0;
};

/// Runs the setup script, and notes the lock files that it ran for. Throws if it fails.
Task<> run_setup(std::shared_ptr<machine::Machine> machine, Definition definition, SetupLog& log);

/// Whether the lock files are those for which the setup last ran there, or the workspace is an agent's already.
Task<bool> is_set_up(std::shared_ptr<machine::Machine> machine, Definition definition);

/// Keeps what the setup did out of the task's diff and pull request. From then on the workspace is the agent's, also
/// in a fork.
Task<> hand_over(std::shared_ptr<machine::Machine> machine);

/// Leaves the start script running, unless it has run in this boot.
Task<> run_start(std::shared_ptr<machine::Machine> machine, machine::Access access, std::string script);

}  // namespace roost::project
