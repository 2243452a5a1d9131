#pragma once

#include "reaper.hpp"
#include "tenant.hpp"

namespace roost::guest {

/// The tenant's own init, such as systemd: the program /etc/roost/init, if the root has one.
///
/// It is PID 1 of a PID and a mount namespace below the keeper's, which commands join while it lives. So if it fails,
/// the keeper is still there, and the machine goes on without it and can be mended.
class TenantInit {
 public:
  TenantInit(Tenant& tenant, Reaper& reaper) : tenant_(tenant), reaper_(reaper) {}

  /// Ends when the init is ready, has failed, or has had its time.
  Task<> start();

  /// Asks it to stop its services, and gives it a while.
  Task<> stop();

 private:
  Task<> outlive(Task<int> status);
  Task<> until_ready(Fd readiness);
  Task<> until_ended();

  Tenant& tenant_;
  Reaper& reaper_;
  pid_t pid_ = 0;
  bool was_ready_ = false;
  Condition ended_;
  Scope tasks_;
};

}  // namespace roost::guest
