#pragma once

#include "base/stream.hpp"
#include "capture.hpp"
#include "names.hpp"
#include "wire/mux.hpp"

namespace roost::guest {

/// The tenant's ways out: its TCP connections, and those to /run/roost/host.sock. Each becomes a stream to the host.
class Outlet {
 public:
  /// Call it in the tenant's network namespace, with its /run staged.
  Outlet();

  Task<> answer_queries();

  /// For the life of one connection to the host, at whose end the tenant's are reset. Between two, new ones wait.
  Task<> relay_through(wire::Mux& mux);

 private:
  using Opening = std::function<std::string(int connection)>;

  Task<> accept_all(FdStream& listener, Opening opening, wire::Mux& mux, Scope& relays);
  static Task<> relay(Fd connection, Opening opening, wire::Mux& mux, std::shared_ptr<void> place);

  FdStream calls_;
  std::optional<FdStream> connections_;
  std::optional<FdStream> queries_;
  Names names_;
  int open_ = 0;
  Condition closed_one_;
};

}  // namespace roost::guest
