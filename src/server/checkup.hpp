#pragma once

#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

struct Check {
  std::string name;
  bool ok = false;
  std::string detail;
};
BOOST_DESCRIBE_STRUCT(Check, (), (name, ok, detail))

struct Checkup {
  std::optional<machine::IsolationReport> isolation;  ///< What a server would use, if one could start.
  std::vector<Check> checks;
};

/// Tries what a server on this host depends on. A fault is a check that failed, not an exception.
Task<Checkup> check_host(Home home, image::Progress progress);

}  // namespace roost::server
