#include "agent/mcp/client.hpp"

namespace roost::agent {
namespace {

constexpr Duration greeting_patience = 5min;

Json result_of(const Json& response) {
  const auto error = Peek(response)["error"];
  if (error) fail(ErrorKind::invalid, "the tool server answered: {}", printable(error["message"].text()));
  return Peek(response)["result"].json();
}

}  // namespace

std::optional<Json> reply_to(Peek message) {
  if (!message["method"] || !message["id"]) return std::nullopt;
  JsonObject reply{{"jsonrpc", "2.0"}, {"id", message["id"].json()}};
  if (message["method"] == "ping") {
    reply["result"] = JsonObject();
  } else {
    reply["error"] = JsonObject{{"code", -32601}, {"message", "Method not found"}};
  }
  return reply;
}

Json McpClient::message_for(const std::string& method, const JsonObject& parameters) {
  return JsonObject{{"jsonrpc", "2.0"}, {"id", ++last_id_}, {"method", method}, {"params", parameters}};
}

Task<> McpClient::greet() {
  bool is_greeted = false;
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) {
    if (!is_greeted) transport_->forget();
  });
  const JsonObject hello{{"protocolVersion", "2025-11-25"},
                         {"capabilities", JsonObject()},
                         {"clientInfo", JsonObject{{"name", "roost"}, {"version", "1"}}}};
  const auto response = co_await transport_->exchange(message_for("initialize", hello));
  if (!response) fail(ErrorKind::unavailable, "the tool server did not take a greeting");
  result_of(*response);
  co_await transport_->exchange(JsonObject{{"jsonrpc", "2.0"}, {"method", "notifications/initialized"}});
  is_greeted = true;
}

Task<Json> McpClient::request(std::string method, JsonObject parameters, Duration patience) {
  for (int tries = 0; tries < 2; ++tries) {
    auto turn = co_await turn_.lock();
    if (co_await transport_->connect()) co_await within(greeting_patience, "the tool server's start", greet());
    if (transport_->is_parallel()) turn.reset();
    const auto response =
        co_await within(patience, "the tool server's answer", transport_->exchange(message_for(method, parameters)));
    if (response) co_return result_of(*response);
  }
  fail(ErrorKind::unavailable, "the tool server keeps forgetting its session");
}

}  // namespace roost::agent
