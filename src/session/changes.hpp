#pragma once

// What a session has done to its workspace: as a diff, a pushed branch, or a pull request. Git runs in the machine.

#include "session/pull_requests.hpp"

namespace roost::session {

struct Pushed {
  std::string repo;
  std::string branch;
  std::string commit;
};
BOOST_DESCRIBE_STRUCT(Pushed, (), (repo, branch, commit))

struct PullRequestDraft {
  std::optional<std::string> title;
  std::string body;
  std::optional<std::string> base;
  bool draft = false;
};
BOOST_DESCRIBE_STRUCT(PullRequestDraft, (), (title, body, base, draft))

struct PullRequest {
  std::string url;
  std::int64_t number = 0;
  std::string branch;
};
BOOST_DESCRIBE_STRUCT(PullRequest, (), (url, number, branch))

/// Makes the workspace as it is now the start of every later diff.
Task<> mark_baseline(const Sessions& sessions, UserId owner, SessionId id);

/// Commits, uncommitted edits and new files together, as `git apply` takes them.
Task<std::string> diff_of(const Sessions& sessions, UserId owner, SessionId id);

/// First commits what is not committed yet.
Task<Pushed> push_branch(const Sessions& sessions, UserId owner, SessionId id, std::optional<std::string> message);

/// Pushes, and asks GitHub from the host. It gives the branch's open one if there is one already, and follows it.
Task<PullRequest> open_pull_request(const Sessions& sessions, PullRequests& pull_requests, UserId owner, SessionId id,
                                    PullRequestDraft draft);

}  // namespace roost::session
