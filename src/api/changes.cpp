#include "session/changes.hpp"
#include "api/project_routes.hpp"

namespace roost::api {
namespace {

struct PushRequest {
  std::optional<std::string> message;  ///< For what is not committed yet.
};
BOOST_DESCRIBE_STRUCT(PushRequest, (), (message))

}  // namespace

void add_change_routes(Router& router, session::Sessions& sessions, session::PullRequests& pull_requests) {
  using namespace session;

  router.add("POST", "/sessions/{id}/baseline", "Make the workspace as it is the start of every later diff")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await mark_baseline(sessions, call.caller.user, call.id<SessionId>());
        co_return Nothing{};
      });

  router.add("GET", "/sessions/{id}/diff", "Give the session's changes to its workspace, committed or not")
      .gives("text/x-diff")
      .handle([&](Call& call) -> Task<http::Response> {
        http::Response response{.body = co_await diff_of(sessions, call.caller.user, call.id<SessionId>())};
        response.headers.add("Content-Type", "text/x-diff");
        co_return response;
      });

  router.add("POST", "/sessions/{id}/push", "Commit what is left, and push the session's branch")
      .takes<PushRequest>()
      .reply([&](Call& call) -> Task<Pushed> {
        const auto request = co_await call.body<PushRequest>();
        co_return co_await push_branch(sessions, call.caller.user, call.id<SessionId>(), request.message);
      });

  router.add("POST", "/sessions/{id}/pull-request", "Push, and open a pull request on GitHub")
      .takes<PullRequestDraft>()
      .reply([&](Call& call) -> Task<PullRequest> {
        co_return co_await open_pull_request(sessions, pull_requests, call.caller.user, call.id<SessionId>(),
                                             co_await call.body<PullRequestDraft>());
      });
}

}  // namespace roost::api
