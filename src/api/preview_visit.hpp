#pragma once

#include "http/server.hpp"
#include "machine/machine.hpp"

namespace roost::api {

/// A preview, with what the requests to it share.
struct Preview {
  PreviewId id;
  UserId owner;
  MachineId machine;
  int port = 0;
  std::optional<int> host_port;
  Time created_at;
  Time expires_at;
  bool is_revoked = false;

  std::string origin;
  std::string link_key;
  std::string cookie_value;
  Duration awake{};

  Clock::time_point last_request = Clock::now();
  bool has_connected = false;  ///< A WebSocket or an event stream was asked for since a page was last loaded.
  Condition revoked;
  Scope listener;

  bool has_ended() const { return is_revoked || now() >= expires_at; }
  std::string link() const;
};

/// Answers one request to a preview's origin. `machine` is null if it was removed.
Task<http::Response> visit(std::shared_ptr<Preview> preview, std::shared_ptr<machine::Machine> machine,
                           http::Request& request);

/// What a visitor sees in place of the machine's page.
http::Response preview_error_page(int status, std::string_view text);

}  // namespace roost::api
