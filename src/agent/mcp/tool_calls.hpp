#pragma once

#include "agent/events.hpp"
#include "agent/mcp/tool_servers.hpp"

namespace roost::agent {

struct ToolCall {
  UserId owner;
  std::optional<SessionId> session;
  std::optional<MachineId> machine;
  std::string key;  ///< A call that is made again with the same key waits for the same approval, and runs once.
  std::string tool;
  Json arguments;
  bool must_ask = false;  ///< Though its rule allows it.
};

struct ToolResult {
  std::string text;
  ActionStatus status = ActionStatus::completed;
  std::vector<std::string> images;  ///< In base64. They are not kept for a repeat.
};
BOOST_DESCRIBE_STRUCT(ToolResult, (), (text, status))

/// Calls to server-side tools, each under its rule.
class ToolCalls {
 public:
  ToolCalls(store::Database& database, approval::Approvals& approvals, ToolServers& servers)
      : database_(database), approvals_(approvals), servers_(servers) {}

  /// Throws only for a call that makes no sense. If it may have run before, the status is `interrupted`.
  Task<ToolResult> call(ToolCall call);

  /// Its caller has gone, so nobody need answer for it.
  Task<> abandon(UserId owner, std::string key);

  /// The command `tools`, which makes these calls from a machine.
  static void provision(wire::Provision& provision);

 private:
  Task<std::optional<std::string>> find_objection(const ToolCall& call, const ToolInfo& tool,
                                                  std::optional<ApprovalId> asked);
  Task<ToolResult> run(const ToolCall& call, const ToolInfo& tool);

  store::Database& database_;
  approval::Approvals& approvals_;
  ToolServers& servers_;
};

}  // namespace roost::agent
