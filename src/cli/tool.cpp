#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct ToolServer {
  std::string name;
  std::optional<std::string> url;
  std::optional<std::vector<std::string>> command;
  std::string rule;
  std::optional<std::string> machine;
  std::vector<std::string> tools;
};
BOOST_DESCRIBE_STRUCT(ToolServer, (), (name, url, command, rule, machine, tools))

struct Tool {
  std::string name;
  std::optional<std::string> description;
  std::string rule;
};
BOOST_DESCRIBE_STRUCT(Tool, (), (name, description, rule))

/// Each value of the option, as a name and what follows the separator.
JsonObject pairs_of(const Invocation& invocation, const std::string& option, char separator, std::string_view form) {
  JsonObject pairs;
  for (const auto& pair : invocation.all(option)) {
    const auto at = require_utf8(pair).find(separator);
    if (at == std::string::npos || at == 0) fail(ErrorKind::invalid, "{} takes {}", option, form);
    const auto value = std::string_view(pair).substr(at + 1);
    pairs[pair.substr(0, at)] = separator == ':' ? trim(value) : value;
  }
  return pairs;
}

void refuse(const Invocation& invocation, const std::vector<Option>& options, std::string_view kind) {
  for (const auto& option : options) {
    const auto name = option.form.substr(0, option.form.find(' '));
    if (invocation.has(name)) fail(ErrorKind::invalid, "{} is only for a server that is given as {}", name, kind);
  }
}

std::vector<Option> url_options() {
  return {{"--secret NAME", "Send this secret as a bearer token; it must be bound to the URL's host"},
          {"--header HEADER...", "'Name: text', in which ${NAME} stands for that secret"}};
}

std::vector<Option> command_options() {
  return with_machine_options({{"--env NAME=VALUE...", "Set a variable for the command"},
                               {"--setup COMMAND", "Run this first in its machine, to install it"}});
}

JsonObject describe_server(const Invocation& invocation) {
  if (invocation.has("--url") == invocation.has("COMMAND"))
    fail(ErrorKind::invalid, "give either --url URL, or the server's command after --");
  auto wanted = invocation.texts({"url", "rule", "setup", "timeout"});
  if (invocation.has("--url")) {
    refuse(invocation, command_options(), "a command");
    auto headers = pairs_of(invocation, "--header", ':', "'Name: text'");
    if (const auto secret = invocation.find("--secret"))
      headers["Authorization"] = "Bearer ${" + require_utf8(*secret) + "}";
    wanted["headers"] = std::move(headers);
  } else {
    refuse(invocation, url_options(), "a --url");
    for (const auto& word : invocation.all("COMMAND")) require_utf8(word);
    wanted["command"] = to_json(invocation.all("COMMAND"));
    wanted["env"] = pairs_of(invocation, "--env", '=', "NAME=VALUE");
    wanted["machine"] = machine_spec(invocation);
  }
  return wanted;
}

void announce(const Invocation& invocation, const Json& reply) {
  const auto server = from_json<ToolServer>(reply);
  print_result(invocation, reply,
               printable(fmt::format("{} (rule: {}) has {}", server.name, server.rule,
                                     server.tools.empty() ? "no tools" : join(server.tools, ", "))));
}

Task<int> add(const Invocation& invocation) {
  const auto wanted = describe_server(invocation);
  if (invocation.has("COMMAND")) say("Starting it in a machine of its own…");
  announce(invocation, co_await call("PUT", invocation.path_of("tool-servers", "NAME"), wanted));
  co_return 0;
}

Task<int> refresh(const Invocation& invocation) {
  announce(invocation, co_await call("POST", invocation.path_of("tool-servers", "NAME") + "/refresh"));
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("tool-servers", "NAME")));
  co_return 0;
}

Task<int> list_servers(const Invocation& invocation) {
  print_list<ToolServer>(invocation, co_await list_all("/tool-servers"), {"NAME", "RULE", "TOOLS", "MACHINE", "SERVER"},
                         [](const ToolServer& one) -> Row {
                           return {one.name, one.rule, std::to_string(one.tools.size()), one.machine.value_or(""),
                                   one.url.value_or(one.command ? join(*one.command, " ") : "")};
                         });
  co_return 0;
}

Task<int> list_tools(const Invocation& invocation) {
  print_list<Tool>(
      invocation, co_await list_all("/tools"), {"NAME", "RULE", "DESCRIPTION"},
      [](const Tool& one) -> Row { return {one.name, one.rule, printable(one.description.value_or(""), 80)}; });
  co_return 0;
}

Task<int> set_rule(const Invocation& invocation, std::string rule) {
  print_result(invocation,
               co_await call("PUT", invocation.path_of("tools", "NAME") + "/rule", JsonObject{{"rule", rule}}));
  co_return 0;
}

}  // namespace

void add_tool_commands(std::vector<Command>& commands) {
  std::vector<Option> options{{"NAME", "Its tools are named NAME__TOOL"},
                              {"[COMMAND...]", "After --: a stdio server, which gets a machine of its own"},
                              {"--rule RULE", "allow, ask or deny, for its tools [ask]"},
                              {"--timeout TIME", "How long one call may take [10m]"},
                              {"--url URL", "A streamable HTTP server"}};
  for (const auto& more : {url_options(), command_options()}) options.insert(options.end(), more.begin(), more.end());
  const Option server{"NAME", "From `roost tool servers`"};
  const auto add_rule = [&](const std::string& rule, const char* help) {
    commands.push_back({"tool " + rule, help, {{"NAME", "A tool, or a whole server"}}, [rule](const Invocation& given) {
                          return set_rule(given, rule);
                        }});
  };
  commands.push_back({"tool", "MCP servers, whose tools run outside an agent's machine"});
  commands.push_back({"tool add", "Add or replace an MCP server, and list its tools", options, add});
  commands.push_back({"tool ls", "List tools", {}, list_tools});
  commands.push_back({"tool servers", "List MCP servers", {}, list_servers});
  commands.push_back({"tool refresh", "Ask a server for its tools again", {server}, refresh});
  commands.push_back({"tool rm", "Remove a server", {server}, remove});
  add_rule("allow", "Let agents call a tool without asking");
  add_rule("ask", "Have each call of a tool wait for your approval");
  add_rule("deny", "Forbid a tool");
}

}  // namespace roost::cli
