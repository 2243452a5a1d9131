#include "api/agent_routes.hpp"
#include "api/memory_routes.hpp"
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

/// For the command `tools`, so in plain text.
Task<http::Response> serve_tools(const agent::Services& services, const machine::Origin& origin,
                                 http::Request& request) {
  const auto& path = request.target().segments;
  try {
    if (path.size() == 2 && request.head().method == "POST")
      co_return co_await call_tool(services, origin, request, path[1]);
    if (path.size() == 2) {
      const auto tool = co_await services.tool_servers.find(origin.owner, path[1]);
      co_return http::text_response(
          fmt::format("{}\n\nIts arguments, as a JSON Schema: {}", tool.description, json_text(tool.input_schema)));
    }
    std::string lines;
    for (const auto& tool : co_await services.tool_servers.tools(origin.owner)) {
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
