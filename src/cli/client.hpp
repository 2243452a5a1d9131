#pragma once

// The CLI is a client of the HTTP API, like any other. Each call finds the server anew, from ROOST_URL or else in
// ROOST_HOME, so it follows one that restarted on another port. Paths follow /api/v1.

#include "http/client.hpp"

namespace roost::cli {

bool is_remote();

/// With no slash at its end.
std::string server_url();

/// Throws the problem that the server answers with.
Task<std::unique_ptr<http::ClientResponse>> request(http::ClientRequest request);

Task<Json> read_json(std::unique_ptr<http::ClientResponse> response);
Task<Json> call(std::string method, std::string path, Json body = nullptr);

/// To the server at `url`, for one who has no token yet.
Task<Json> post_unauthenticated(std::string url, std::string path, Json body);

/// A POST with an idempotency key, which it repeats if the connection breaks.
Task<Json> post_once(std::string path, Json body);

/// One try of that, for a caller that does its own repeating.
Task<Json> post_with_key(std::string path, Json body, std::string key);

/// The body of a GET, as it is.
Task<std::string> fetch_bytes(std::string path);

/// All the pages of a list, as one.
Task<Json> list_all(std::string path);

/// Lets a long-lived command ride out a restart of the server or a gap in the network.
class Reconnection {
 public:
  Reconnection() = default;

  /// For a command that shows the state itself. It is told of each change, and the server may take any time.
  explicit Reconnection(std::function<void(bool is_connected)> report) : report_(std::move(report)) {}

  /// Runs `attempt` again each time that it loses the server, for up to a minute after it last called connected().
  /// Before the first such call, a failure is final.
  Task<> persist(std::function<Task<>()> attempt);
  void connected();

 private:
  std::function<void(bool)> report_;
  bool was_connected_ = false;
  std::optional<Clock::time_point> lost_at_;
};

}  // namespace roost::cli
