#pragma once

#include "http/server.hpp"
#include "machine/machine.hpp"

namespace roost::api {

struct PortVisit {
  machine::Access access;
  int port = 0;
  std::string head;  ///< The request's, as the program is to see it.
  std::function<http::Headers(const http::Head& response)> headers_for_client;
  std::function<Task<>()> until_cut;  ///< It throws when the visit must end.
  std::function<void()> note_traffic = [] {};
  bool holds_to_the_end = true;  ///< Otherwise the machine may sleep once the response has begun.
};

/// Throws `invalid` for the one on which roost-init catches the machine's outbound traffic.
void require_tenants_port(int port);

/// Passes one request and its response, or a WebSocket, on a connection of their own to a program in the machine.
/// Throws `unavailable` if none listens on the port.
Task<http::Response> relay_to_port(PortVisit visit, http::Request& request);

}  // namespace roost::api
