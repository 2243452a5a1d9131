#pragma once

#include "agent/mcp/client.hpp"
#include "machine/machines.hpp"

namespace roost::agent {

BOOST_DEFINE_ENUM_CLASS(ToolRule, allow, ask, deny)

/// It has a `url`, or else a `command`.
struct ToolServerRequest {
  std::optional<std::string> url;
  std::map<std::string, std::string> headers;
  std::vector<std::string> command;
  std::map<std::string, std::string> env;
  std::optional<std::string> setup;  ///< Runs once in its new machine, to install it.
  machine::Spec machine;
  ToolRule rule = ToolRule::ask;  ///< For each tool that has none of its own.
  Duration timeout = 10min;       ///< For one call.
};
BOOST_DESCRIBE_STRUCT(ToolServerRequest, (), (url, headers, command, env, setup, machine, rule, timeout))

struct ToolServerInfo {
  std::string name;
  std::optional<std::string> url;
  std::vector<std::string> command;
  ToolRule rule = ToolRule::ask;
  std::optional<MachineId> machine;
  std::vector<std::string> tools;
};
BOOST_DESCRIBE_STRUCT(ToolServerInfo, (), (name, url, command, rule, machine, tools))

struct ToolInfo {
  std::string name;  ///< SERVER__TOOL, in the letters that every model API takes.
  std::string server;
  std::string own_name;
  std::string description;
  Json input_schema;
  ToolRule rule = ToolRule::ask;
};
BOOST_DESCRIBE_STRUCT(ToolInfo, (), (name, server, own_name, description, input_schema, rule))

/// The MCP servers that each user has registered. Their lists of tools are stored, so only a call needs a server.
class ToolServers {
 public:
  ToolServers(store::Database& database, gateway::Gateway& gateway, machine::Machines& machines)
      : database_(database), gateway_(gateway), machines_(machines) {}

  /// It asks for the server's tools, and stores nothing if that fails. It replaces one of the same name.
  Task<ToolServerInfo> add(identity::Caller caller, std::string name, ToolServerRequest request);
  Task<ToolServerInfo> refresh(UserId owner, std::string name);
  Task<> remove(UserId owner, std::string name);
  Task<std::vector<ToolServerInfo>> list(UserId owner) const;

  Task<std::vector<ToolInfo>> tools(UserId owner) const;
  Task<ToolInfo> find(UserId owner, std::string tool) const;

  /// `name` is a tool's, or a server's for all of its tools.
  Task<> set_rule(UserId owner, std::string name, ToolRule rule);

  /// Gives MCP's result. It checks no rule.
  Task<Json> call(UserId owner, ToolInfo tool, Json arguments);

  struct Record;

 private:
  struct Live;

  std::shared_ptr<Live> connect(const UserId& owner, const Record& record);
  Task<std::shared_ptr<Live>> live(UserId owner, std::string name);
  Task<std::shared_ptr<machine::Machine>> prepare_machine(Live& live);
  void retire(const UserId& owner, const std::string& name);
  Task<> remove_machine(UserId owner, std::optional<MachineId> id);

  store::Database& database_;
  gateway::Gateway& gateway_;
  machine::Machines& machines_;
  std::map<std::pair<UserId, std::string>, std::shared_ptr<Live>> live_;
};

}  // namespace roost::agent
