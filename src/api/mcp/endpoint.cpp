#include "api/mcp/endpoint.hpp"

#include "api/departure.hpp"
#include "api/mcp/tools.hpp"
#include "api/routes.hpp"
#include "base/digest.hpp"

namespace roost::api {
namespace {

using Tools = std::vector<mcp::Tool>;

/// A client of the first names it in each request. One of the others begins with `initialize`.
const std::vector<std::string> versions{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

constexpr std::string_view instructions =
    "Roost gives you isolated Linux machines, and the user's long-term memory, which is Markdown notes. Search the "
    "memory before you ask the user what they may have said before.";

/// A JSON-RPC error.
struct Refusal {
  int code;
  std::string message;
  int modern_status = 400;
  Json data;
};

Json identity() {
  return JsonObject{{"name", "roost"}, {"title", "Roost"}, {"version", version()}};
}

JsonObject introduction() {
  return {{"capabilities", JsonObject{{"tools", JsonObject()}}}, {"instructions", instructions}};
}

JsonObject cacheable(JsonObject result) {
  result["ttlMs"] = 1h / 1ms;
  result["cacheScope"] = "private";
  return result;
}

JsonObject list_tools(const identity::Caller& caller, const Tools& tools) {
  boost::json::array all;
  for (const auto& tool : tools) {
    if (!caller.may(tool.area, tool.access())) continue;
    const auto [name, description, schema] = tool.form.describe();
    const JsonObject hints{{"readOnlyHint", tool.effect == mcp::Effect::reads},
                           {"destructiveHint", tool.effect == mcp::Effect::destroys}};
    all.emplace_back(
        JsonObject{{"name", name}, {"description", description}, {"inputSchema", schema}, {"annotations", hints}});
  }
  return cacheable({{"tools", std::move(all)}});
}

Task<JsonObject> call_tool(Call& call, const mcp::Tool& tool, Json arguments) {
  mcp::Answer answer;
  const auto run = [&]() -> Task<> {
    try {
      call.caller.require(tool.area, tool.access());
      if (const auto fault = tool.form.find_fault(Peek(arguments)))
        fail(ErrorKind::invalid, "The arguments are invalid: {}.", *fault);
      answer = co_await tool.run(call.caller.user, Peek(arguments));
    } catch (const Error& error) {
      answer = {error.what(), true};
    }
  };
  co_await while_client_waits(call, run());
  const auto content =
      answer.image_type
          ? JsonObject{{"type", "image"}, {"data", to_base64(answer.text)}, {"mimeType", *answer.image_type}}
          : JsonObject{{"type", "text"}, {"text", answer.text.empty() ? "[No output]" : to_utf8(answer.text)}};
  co_return JsonObject{{"content", boost::json::array(1, content)}, {"isError", answer.is_error}};
}

Task<std::variant<JsonObject, Refusal>> perform(Call& call, const Tools& tools, Peek method, Peek parameters) {
  if (method == "initialize") {
    const auto wanted = std::find(versions.begin() + 1, versions.end(), parameters["protocolVersion"].text());
    auto result = introduction();
    result["protocolVersion"] = wanted != versions.end() ? *wanted : versions[1];
    result["serverInfo"] = identity();
    co_return result;
  }
  if (method == "server/discover") {
    auto result = cacheable(introduction());
    result["supportedVersions"] = to_json(versions);
    co_return result;
  }
  if (method == "ping") co_return JsonObject();
  if (method == "tools/list") co_return list_tools(call.caller, tools);
  if (method != "tools/call")
    co_return Refusal{-32601, fmt::format("there is no method '{}'", printable(method.text(), 80)), 404};
  for (const auto& tool : tools) {
    if (parameters["name"] != tool.form.name) continue;
    co_return co_await call_tool(call, tool, parameters["arguments"] ? parameters["arguments"].json() : JsonObject());
  }
  co_return Refusal{-32602, fmt::format("there is no tool '{}'", printable(parameters["name"].text(), 80))};
}

http::Response refuse(const Json& id, const Refusal& refusal, int status) {
  JsonObject error{{"code", refusal.code}, {"message", refusal.message}};
  if (!refusal.data.is_null()) error["data"] = refusal.data;
  return http::json_response(JsonObject{{"jsonrpc", "2.0"}, {"id", id}, {"error", error}}, status);
}

Task<http::Response> answer(Call& call, const Tools& tools, Peek message) {
  if (message["jsonrpc"] != "2.0") co_return refuse(nullptr, {-32600, "that is not a JSON-RPC 2.0 message"}, 400);
  if (!message["id"] || !message["method"]) co_return http::Response{202};

  const auto& id = message["id"].json();
  const auto named = message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"];
  if (named && named != versions[0]) {
    const JsonObject data{{"supported", to_json(versions)}, {"requested", named.json()}};
    co_return refuse(id, {-32022, "that version of the protocol is not supported", 400, data}, 400);
  }
  auto outcome = co_await perform(call, tools, message["method"], message["params"]);
  if (const auto* refusal = std::get_if<Refusal>(&outcome))
    co_return refuse(id, *refusal, named ? refusal->modern_status : 200);
  auto& result = std::get<JsonObject>(outcome);
  if (named) {
    result["resultType"] = "complete";
    result["_meta"] = JsonObject{{"io.modelcontextprotocol/serverInfo", identity()}};
  }
  co_return http::json_response(JsonObject{{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}});
}

Task<http::Response> serve(Call& call, const Tools& tools) {
  const auto json = try_parse_json(co_await call.request.read_body(mebibytes(8)));
  if (!json) co_return refuse(nullptr, {-32700, "the body is not JSON"}, 400);
  const auto batch = Peek(*json).items();
  if (batch.empty()) co_return co_await answer(call, tools, Peek(*json));

  // Only the version 2025-03-26 has these.
  if (batch.size() > 20) co_return refuse(nullptr, {-32600, "a batch can have up to 20 messages"}, 400);
  boost::json::array replies;
  for (const auto message : batch) {
    const auto reply = co_await answer(call, tools, message);
    if (!reply.body.empty()) replies.push_back(parse_json(reply.body));
  }
  co_return replies.empty() ? http::Response{202} : http::json_response(replies);
}

}  // namespace

void add_mcp_route(Router& router, machine::Machines& machines, const memory::Memory& memory) {
  auto tools = mcp::machine_tools(machines);
  std::ranges::move(mcp::memory_tools(memory), std::back_inserter(tools));
  router.add("POST", "/mcp", "Speak the Model Context Protocol, with machines and memory as tools")
      .takes("application/json")
      .gives("application/json")
      .handle([tools](Call& call) { return serve(call, tools); });
}

}  // namespace roost::api
