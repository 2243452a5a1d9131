#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>

#include "command.hpp"

namespace roost::guest {

/// The commands of this boot. It starts each id once, forgets old output, and names the limits that they run into.
class Commands {
 public:
  Commands(const Tenant& tenant, Reaper& reaper) : tenant_(tenant), reaper_(reaper) {}

  wire::Started start(const wire::Start& request);
  std::vector<wire::CommandInfo> list(const wire::ListCommands& request) const;
  std::shared_ptr<Command> find(const CommandId& id) const;

  /// Ends any command that reaches its limit on processes: a fork bomb would otherwise hold it for ever.
  Task<> watch_limits();
  Task<wire::Limit> next_background_limit();

  /// SIGTERM for all that commands started, and a moment to act on it.
  Task<> terminate_all();

  /// As wire::Rebirth. They are killed while frozen, and so do nothing more.
  void end_in_copy();

 private:
  Task<> run(CommandId id, std::shared_ptr<Command> command);
  std::optional<wire::Limit> limit_met(const Command& command, const wire::Exit& exit);
  bool take_memory_kills();
  void check_limits();
  void remember_finished(const CommandId& id);

  const Tenant& tenant_;
  Reaper& reaper_;
  std::map<CommandId, std::shared_ptr<Command>> known_;
  std::set<CommandId> ending_in_copies_;
  std::deque<CommandId> finished_;
  std::set<CommandId> forgotten_;
  std::deque<CommandId> forgotten_order_;

  /// Those whose cgroup still exists: they run, or left something in the background.
  std::vector<std::pair<std::weak_ptr<Command>, Cgroup>> groups_;
  std::size_t running_ = 0;
  std::int64_t memory_kills_ = 0;
  std::optional<wire::Limit> background_limit_;
  Condition started_;
  Condition limit_hit_;
  Scope tasks_;
};

}  // namespace roost::guest
