#pragma once

#include "project/github/github.hpp"
#include "session/sessions.hpp"

namespace roost::session {

/// Follows the pull request of each session's branch, and wakes the session for failed checks and for reviews. It
/// polls, so the server needs no public address.
class PullRequests {
 public:
  static store::Schema schema();
  PullRequests(store::Database& database, project::GitHub& github, Sessions& sessions, EventLog& log, Duration interval)
      : database_(database), github_(github), sessions_(sessions), log_(log), interval_(interval) {}

  project::GitHub& github() { return github_; }

  /// For one that Roost has opened. It finds the others by itself, on hosts that the user is connected to.
  Task<> follow(UserId owner, SessionId id, std::int64_t number);

  /// Until it is cancelled.
  Task<> run();

 private:
  struct Subject;

  Task<std::vector<Subject>> idle_sessions() const;
  bool is_due(const Subject& subject) const;
  Task<> look(Subject& subject);
  Task<> poll(Subject& subject);
  Task<> prepare_wake(Subject& subject, const project::github::Remote& remote, std::string commit);
  Task<> send_wake(Subject& subject);
  Task<bool> has_user_written(const Subject& subject) const;
  Task<> save(const Subject& subject, std::string notice, store::Work also = {});

  store::Database& database_;
  project::GitHub& github_;
  Sessions& sessions_;
  EventLog& log_;
  Duration interval_;
  std::map<SessionId, Time> looked_at_;
};

/// The open one from that branch, or null.
Task<Json> find_pull_request(project::github::Client& client, project::github::Remote remote, std::string branch);

}  // namespace roost::session
