#include "api/agent_routes.hpp"
#include "api/departure.hpp"

namespace roost::api {
namespace {

struct RuleRequest {
  std::optional<agent::ToolRule> rule;
};
BOOST_DESCRIBE_STRUCT(RuleRequest, (), (rule))

}  // namespace

void add_tool_routes(Router& router, agent::ToolServers& servers) {
  using agent::ToolInfo;
  using agent::ToolServerInfo;

  router.add("GET", "/tool-servers", "List MCP servers").reply([&](Call& call) -> Task<store::Page<ToolServerInfo>> {
    co_return store::Page<ToolServerInfo>{co_await servers.list(call.caller.user)};
  });

  router.add("PUT", "/tool-servers/{name}", "Add or replace an MCP server, once it has listed its tools")
      .takes<agent::ToolServerRequest>()
      .reply([&](Call& call) -> Task<ToolServerInfo> {
        const auto request = co_await call.body<agent::ToolServerRequest>();
        ToolServerInfo added;
        const auto add = [&]() -> Task<> { added = co_await servers.add(call.caller, call.path.at("name"), request); };
        co_await while_client_waits(call, add());
        co_return added;
      });

  router.add("POST", "/tool-servers/{name}/refresh", "Ask it for its tools again").reply([&](Call& call) {
    return servers.refresh(call.caller.user, call.path.at("name"));
  });

  router.add("DELETE", "/tool-servers/{name}", "Remove an MCP server, and its machine")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await servers.remove(call.caller.user, call.path.at("name"));
        co_return Nothing{};
      });

  router.add("GET", "/tools", "List the tools of all of them").reply([&](Call& call) -> Task<store::Page<ToolInfo>> {
    auto tools = co_await servers.tools(call.caller.user);
    for (auto& tool : tools) tool.input_schema = bounded(tool.input_schema, agent::largest_field);
    co_return store::Page<ToolInfo>{std::move(tools)};
  });

  router.add("PUT", "/tools/{name}/rule", "Set a tool, or all of a server's, to allow, ask or deny")
      .takes<RuleRequest>()
      .reply([&](Call& call) -> Task<RuleRequest> {
        const auto request = co_await call.body<RuleRequest>();
        if (!request.rule) fail(ErrorKind::invalid, "rule must be allow, ask or deny");
        co_await servers.set_rule(call.caller.user, call.path.at("name"), *request.rule);
        co_return request;
      });
}

}  // namespace roost::api
