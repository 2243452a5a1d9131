// MCP's streamable HTTP: each message is a POST, answered by JSON or by server-sent events.

#include "agent/mcp/client.hpp"
#include "http/sse.hpp"

namespace roost::agent {
namespace {

class HttpTransport final : public Transport {
 public:
  HttpTransport(gateway::Gateway& gateway, HttpEndpoint endpoint) : gateway_(gateway), endpoint_(std::move(endpoint)) {}

  Task<bool> connect() override {
    const bool is_new = version_.empty();
    co_return is_new;
  }
  bool is_parallel() const override { return true; }

  void forget() override {
    session_.clear();
    version_.clear();
  }

  Task<std::optional<Json>> exchange(Json message) override {
    gateway::Errand errand{endpoint_.owner, endpoint_.url, endpoint_.reaches_private};
    http::ClientRequest request{.method = "POST", .body = json_text(message)};
    auto& headers = request.headers;
    headers.add("Content-Type", "application/json");
    headers.add("Accept", "application/json, text/event-stream");
    if (!session_.empty()) headers.add("Mcp-Session-Id", session_);
    if (!version_.empty()) headers.add("MCP-Protocol-Version", version_);
    std::vector<identity::Secrets::Held> used;
    for (const auto& [name, text] : endpoint_.headers) headers.set(name, co_await with_secrets(text, used));
    if (!used.empty()) errand.secret = used.front()->info.name;

    const bool had_session = !session_.empty();
    const auto call = co_await gateway_.outbound().open(errand, std::move(request));
    const auto& head = call->head();
    if (head.status == 404 && had_session) {
      forget();
      co_return std::nullopt;
    }
    if (head.status / 100 != 2) {
      for (const auto& secret : used) {
        if (head.status == 401) gateway_.credentials().note_rejection(secret);
      }
      const auto body = call->scrubbed(co_await read_all(*call, mebibytes(1)));
      fail(ErrorKind::unavailable, "the tool server answered {}: {}", head.status, printable(trim(body), 300));
    }
    if (!Peek(message)["id"] || !Peek(message)["method"]) co_return Json();

    auto response = co_await read_response(*call, message.at("id"));
    if (Peek(message)["method"] == "initialize") {
      session_ = head.headers.find("Mcp-Session-Id").value_or("");
      version_ = printable(Peek(response)["result"]["protocolVersion"].text(), 40);
    }
    co_return response;
  }

 private:
  /// The same binding holds as for a machine.
  Task<std::string> with_secrets(std::string text, std::vector<identity::Secrets::Held>& used) {
    const auto destination = gateway::destination_of(endpoint_.url);
    const auto bound = gateway_.credentials().bound_to(endpoint_.owner, destination);
    for (auto at = text.find("${"); at != std::string::npos; at = text.find("${", at)) {
      const auto name = text.substr(at + 2, text.find('}', at) - at - 2);
      const auto found = std::ranges::find_if(
          bound, [&](const auto& one) { return one->info.name == name && !one->info.is_model_key(); });
      if (found == bound.end()) {
        fail(ErrorKind::invalid, "no secret '{0}' is bound to {1}; `roost secret set {0} --host {1}` stores one",
             printable(name, 70), to_string(destination));
      }
      gateway::require_safe_url(endpoint_.url, "url", (*found)->info.allow_http);
      used.push_back(co_await gateway_.credentials().fresh(endpoint_.owner, *found));
      text.replace(at, name.size() + 3, used.back()->contents.value);
      at += used.back()->contents.value.size();
    }
    co_return text;
  }

  Task<Json> read_response(gateway::Outbound::Call& call, Json id) {
    const auto parse = [&](const std::string& text) { return try_parse_json(call.scrubbed(text)).value_or(nullptr); };
    const auto answers = [&](const Json& json) { return Peek(json)["id"].json() == id && !Peek(json)["method"]; };
    if (call.head().headers.find("Content-Type").value_or("").starts_with("text/event-stream")) {
      http::LineReader lines(call);
      while (const auto data = co_await lines.next_event()) {
        auto json = parse(*data);
        if (answers(json)) co_return json;
        if (const auto reply = reply_to(Peek(json))) co_await exchange(*reply);
      }
    } else if (auto json = parse(co_await read_all(call, mebibytes(16))); answers(json)) {
      co_return json;
    }
    fail(ErrorKind::unavailable, "the tool server's reply held no answer in MCP's form");
  }

  gateway::Gateway& gateway_;
  HttpEndpoint endpoint_;
  std::string session_;
  std::string version_;
};

}  // namespace

std::unique_ptr<Transport> make_http_transport(gateway::Gateway& gateway, HttpEndpoint endpoint) {
  return std::make_unique<HttpTransport>(gateway, std::move(endpoint));
}

}  // namespace roost::agent
