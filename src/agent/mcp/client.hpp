#pragma once

// A client of the Model Context Protocol, for tools alone.

#include "base/peek.hpp"
#include "gateway/gateway.hpp"
#include "machine/machine.hpp"

namespace roost::agent {

class Transport {
 public:
  virtual ~Transport() = default;

  /// Makes the server ready. Returns true if it has forgotten us, and must be greeted.
  virtual Task<bool> connect() = 0;

  /// Gives the response to a request, and null for a notification. Nothing if the server has forgotten us, and so did
  /// not act.
  virtual Task<std::optional<Json>> exchange(Json message) = 0;

  /// After a failure. The next connect() begins anew.
  virtual void forget() = 0;

  /// Whether several requests can be under way at once.
  virtual bool is_parallel() const = 0;
};

/// What to send back, if a message from the server is a request of its own.
std::optional<Json> reply_to(Peek message);

struct HttpEndpoint {
  UserId owner;
  std::string url;
  std::map<std::string, std::string> headers;  ///< ${NAME} in them is that secret.
  bool reaches_private = false;
};

struct StdioProgram {
  std::vector<std::string> command;
  std::map<std::string, std::string> environment;  ///< ${NAME} in it is that secret's stand-in.

  /// Gives its machine, with no earlier server running in it.
  std::function<Task<std::shared_ptr<machine::Machine>>()> prepare;
};

std::unique_ptr<Transport> make_http_transport(gateway::Gateway& gateway, HttpEndpoint endpoint);
std::unique_ptr<Transport> make_stdio_transport(StdioProgram program);

class McpClient {
 public:
  explicit McpClient(std::unique_ptr<Transport> transport) : transport_(std::move(transport)) {}

  /// Gives the result. Throws `invalid` for an error that the server answers with.
  Task<Json> request(std::string method, JsonObject parameters, Duration patience = 5min);

 private:
  Task<> greet();
  Json message_for(const std::string& method, const JsonObject& parameters);

  std::unique_ptr<Transport> transport_;
  Mutex turn_;
  std::int64_t last_id_ = 0;
};

}  // namespace roost::agent
