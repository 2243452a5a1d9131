#pragma once

// The Connect protocol, with JSON messages, in which E2B's SDKs speak to a sandbox:
// https://connectrpc.com/docs/protocol

#include "api/e2b/sandbox.hpp"
#include "base/peek.hpp"
#include "http/server.hpp"

namespace roost::api::e2b {

/// The messages of a streamed response.
class Replies {
 public:
  explicit Replies(ByteSink& client) : client_(client) {}

  Task<> send(std::string json, bool is_last = false);

 private:
  ByteSink& client_;
  Mutex turn_;
  bool is_midway_ = false;
};

/// The next message of a streamed request; nothing at its end.
Task<std::optional<Json>> read_message(ByteSource& body);

struct Rpc {
  Visit visit;
  Json message;
  std::optional<Duration> timeout;

  Peek operator[](std::string_view field) const { return Peek(message)[field]; }
};

/// It has one of the three handlers.
struct Method {
  std::string_view name;
  Task<Json> (*unary)(Rpc&) = nullptr;
  Task<> (*streams_replies)(Rpc&, Replies&) = nullptr;
  Task<Json> (*streams_requests)(Rpc&, ByteSource&) = nullptr;
  std::string_view keep_alive;
};

std::span<const Method> process_methods();
std::span<const Method> filesystem_methods();

/// What `enter` throws is answered like any other failure of the call.
Task<http::Response> serve_rpc(http::Request& request, std::function<Task<Visit>()> enter);

}  // namespace roost::api::e2b
