// For MCP clients that can only start a program: each line of standard input goes to the server's endpoint.

#include <unistd.h>

#include "base/peek.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

class Bridge {
 public:
  Task<> run() {
    FileStream input(Fd(check(::dup(0), "read standard input")));
    ReadBuffer buffer;
    std::string text;
    for (std::string_view bytes; !(bytes = co_await buffer.read(input)).empty();) {
      text += bytes;
      for (std::size_t end = 0; (end = text.find('\n')) != std::string::npos; text.erase(0, end + 1))
        take(text.substr(0, end));
    }
    take(text);
    co_await calls_.join();
  }

 private:
  void take(std::string_view line) {
    if (trim(line).empty()) return;
    const auto json = try_parse_json(line);
    if (!json) return refuse(nullptr, -32700, "that line is not JSON");
    const Peek message(*json);
    if (message["method"] == "notifications/cancelled") {
      under_way_.erase(json_text(message["params"]["requestId"].json()));
      changed_.notify();
    } else if (message["id"] && message["method"]) {
      const auto id = json_text(message["id"].json());
      under_way_.insert(id);
      calls_.spawn(race(pass(*json, id), until_cancelled(id)));
    }
  }

  Task<> pass(Json message, std::string id) {
    try {
      print(json_text(co_await call("POST", "/mcp", message)));
    } catch (const Error& error) {
      refuse(message.at("id"), -32603, error.what());
    }
    under_way_.erase(id);
  }

  /// To leave is how a call is cancelled over HTTP.
  Task<> until_cancelled(std::string id) {
    while (under_way_.contains(id)) co_await changed_.wait();
  }

  static void refuse(const Json& id, int code, std::string_view why) {
    print(json_text(
        JsonObject{{"jsonrpc", "2.0"}, {"id", id}, {"error", JsonObject{{"code", code}, {"message", to_utf8(why)}}}}));
  }

  std::set<std::string> under_way_;
  Condition changed_;
  Scope calls_;
};

Task<int> serve(const Invocation& /*invocation*/) {
  co_await Bridge().run();
  co_return 0;
}

}  // namespace

void add_mcp_command(std::vector<Command>& commands) {
  commands.push_back(
      {"mcp", "Give an MCP client machines and memory as tools, over standard input and output", {}, serve});
}

}  // namespace roost::cli
