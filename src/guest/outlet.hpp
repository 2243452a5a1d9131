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
  explicit Outlet(bool for_containers);

  /// For init's whole life. To end and begin again with each connection would delay every wake.
  Task<> run();

  /// While the result lives, connections go through `mux`, as tasks of `relays`. Otherwise new ones wait.
  std::shared_ptr<void> use(wire::Mux& mux, Scope& relays);

 private:
  using Opening = std::function<std::string(int connection)>;

  Task<> answer_queries();
  bool answer_query();
  Task<> accept_all(FdStream& listener, Opening opening);
  static Task<> relay(Fd connection, Opening opening, wire::Mux& mux, std::shared_ptr<void> place);

  FdStream calls_;
  std::optional<FdStream> connections_;
  std::optional<FdStream> queries_;
  Names names_;
  int open_ = 0;
  wire::Mux* mux_ = nullptr;
  Scope* relays_ = nullptr;
  Condition changed_;
};

}  // namespace roost::guest
