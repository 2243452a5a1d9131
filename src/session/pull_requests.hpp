#pragma once

#include "project/github/github.hpp"
#include "session/sessions.hpp"

namespace roost::session {

class PullRequests {
 public:
  static store::Schema schema();
  PullRequests(store::Database& database, project::GitHub& github, Sessions& sessions, EventLog& log)
      : database_(database), github_(github), sessions_(sessions), log_(log) {}

  /// Until it is cancelled.
  Task<> run();

  store::Database& database_;
  project::GitHub& github_;
  Sessions& sessions_;
  EventLog& log_;
};

}  // namespace roost::session
