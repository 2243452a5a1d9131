#include "agent/desktop_tools.hpp"
#include "api/agent_routes.hpp"
#include "api/memory_routes.hpp"
#include "base/digest.hpp"
#include "session/news.hpp"

namespace roost::api {
namespace {

Task<http::Response> call_tool(const agent::Services& services, const machine::Origin& origin, http::Request& request,
                               std::string name) {
  const auto body = co_await request.read_body(mebibytes(4));
  const auto key = request.head().headers.find("Idempotency-Key").value_or(random_name(26));
  agent::ToolCall call{origin.owner,   {},
                       origin.machine, origin.machine.str() + " " + printable(key, 100),
                       name,           trim(body).empty() ? JsonObject() : parse_json(body)};
  call.session = co_await services.database.read(
      [&](store::Transaction& sql) { return session::session_of(sql, origin.machine); });

  std::optional<agent::ToolResult> result;
  const auto make_call = [&]() -> Task<> { result = co_await services.tool_calls.call(call); };
  const auto notice_departure = [&]() -> Task<> {
    co_await request.until_client_leaves();
    co_await services.tool_calls.abandon(call.owner, call.key);
  };
  co_await race(make_call(), notice_departure());
  if (!result) fail(ErrorKind::disconnected, "the client left");
  co_return http::text_response(result->text, result->status == agent::ActionStatus::completed ? 200 : 422);
}

/// It needs no approval: whatever runs `tools` can reach that screen by itself.
Task<http::Response> call_desktop(std::shared_ptr<machine::Machine> machine, http::Request& request, std::string name) {
  const auto body = co_await request.read_body(mebibytes(1));
  const auto key = sha256(request.head().headers.find("Idempotency-Key").value_or(random_name(26)));
  const auto arguments = trim(body).empty() ? JsonObject() : parse_json(body);
  const project::Desktop desktop(std::move(machine), key);
  co_return http::text_response(co_await agent::call_desktop_tool(desktop, name, arguments));
}

/// For the command `tools`, so in plain text.
Task<http::Response> serve_tools(const agent::Services& services, const machine::Origin& origin,
                                 http::Request& request) {
  const auto& path = request.target().segments;
  try {
    const auto machine = services.machines.get(origin.owner, origin.machine);
    if (!machine->record().outfit.has_tools) fail(ErrorKind::forbidden, "a sandbox cannot use its owner's tools");
    auto tools = agent::desktop_tools(agent::Picture::in_file);
    if (path.size() == 2) {
      const auto own = std::ranges::find(tools, path[1], &agent::ToolInfo::name);
      if (request.head().method == "POST" && own != tools.end())
        co_return co_await call_desktop(machine, request, path[1]);
      if (request.head().method == "POST") co_return co_await call_tool(services, origin, request, path[1]);
      const auto tool = own != tools.end() ? *own : co_await services.tool_servers.find(origin.owner, path[1]);
      co_return http::text_response(
          fmt::format("{}\n\nIts arguments, as a JSON Schema: {}", tool.description, json_text(tool.input_schema)));
    }
    if (!project::has_desktop(machine->record().outfit)) tools.clear();
    std::ranges::move(co_await services.tool_servers.tools(origin.owner), std::back_inserter(tools));
    std::string lines;
    for (const auto& tool : tools) {
      if (tool.rule != agent::ToolRule::deny)
        lines += fmt::format("{}\t{}\n", tool.name, printable(tool.description, 200));
    }
    co_return http::text_response(lines);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::disconnected) throw;
    co_return http::text_response(fmt::format("tools: {}", error.what()), error.http_status());
  }
}

}  // namespace

Task<> serve_host_calls(const agent::Services& services, const machine::Machines& machines,
                        const machine::Origin& origin, std::unique_ptr<ByteStream> stream) {
  const http::Handler handler = [&](http::Request& request) -> Task<http::Response> {
    const auto& path = request.target().segments;
    if (request.head().method == "GET" && path.size() == 3 && path[0] == "credentials" && path[1] == "aws") {
      co_return http::json_response(co_await services.gateway.aws_roles().hand_to(origin, path[2]));
    }
    if (!path.empty() && path.size() <= 2 && path[0] == "tools")
      co_return co_await serve_tools(services, origin, request);
    if (!path.empty() && (path[0] == "memory" || path[0] == "memory.git"))
      co_return co_await serve_memory_call(services.memory, machines.get(origin.owner, origin.machine)->record(),
                                           request);
    fail(ErrorKind::not_found, "the host has no such service");
  };
  co_await http::serve_connection(*stream, handler);
}

}  // namespace roost::api
