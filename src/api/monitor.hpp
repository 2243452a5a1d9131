#pragma once

#include "api/router.hpp"
#include "governance/services.hpp"

namespace roost::api {

/// What a load balancer and Prometheus ask.
class Monitor {
 public:
  Monitor(const governance::Services& services, const Throttle& throttle) : services_(services), throttle_(throttle) {}

  void add_route(Router& router);

  /// /healthz and /readyz, which need no token and tell nothing of any user. Nothing for another request.
  Task<std::optional<http::Response>> intercept(const http::Request& request) const;

  void count(int status) { ++responses_[status]; }

 private:
  Task<std::string> metrics() const;

  const governance::Services& services_;
  const Throttle& throttle_;
  std::map<int, std::int64_t> responses_;
};

}  // namespace roost::api
