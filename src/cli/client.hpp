#pragma once

// The CLI is a client of the HTTP API, like any other. Each call finds the server anew, from ROOST_URL or else in
// ROOST_HOME, so it follows one that restarted on another port. Paths follow /api/v1.

#include "http/client.hpp"

namespace roost::cli {

bool is_remote();

/// Throws the problem that the server answers with.
Task<std::unique_ptr<http::ClientResponse>> request(http::ClientRequest request);

Task<Json> read_json(std::unique_ptr<http::ClientResponse> response);
Task<Json> call(std::string method, std::string path, Json body = nullptr);

/// A POST with an idempotency key, which it repeats if the connection breaks.
Task<Json> post_once(std::string path, Json body);

/// All the pages of a list, as one.
Task<Json> list_all(std::string path);

/// Lets a long-lived command ride out a restart of the server or a gap in the network.
class Reconnection {
 public:
  /// Runs `attempt` again each time that it loses the server, for up to a minute after it last called connected().
  /// Before the first such call, a failure is final.
  Task<> persist(std::function<Task<>()> attempt);
  void connected();

 private:
  bool was_connected_ = false;
  std::optional<Clock::time_point> lost_at_;
};

}  // namespace roost::cli
