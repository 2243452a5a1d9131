#include "project/github/github.hpp"
#include "api/project_routes.hpp"

namespace roost::api {

void add_github_routes(Router& router, project::GitHub& github) {
  using namespace project::github;
  const auto paged = [](Route& route) -> Route& {
    return route.query("after", "The `next` of the page before. A page holds up to 100.");
  };

  router.add("POST", "/github", "Connect to GitHub or GitHub Enterprise with a token, which is checked first")
      .takes<ConnectionRequest>()
      .reply(
          [&](Call& call) -> Task<Connection> {
            co_return co_await github.connect(call.caller, co_await call.body<ConnectionRequest>());
          },
          201);

  router.add("GET", "/github", "List the connections, oldest first")
      .reply([&](Call& call) -> Task<store::Page<Connection>> {
        co_return store::Page<Connection>{github.connections(call.caller.user)};
      });

  router.add("GET", "/github/{host}", "Describe a connection, and ask GitHub whether its token still works")
      .reply([&](Call& call) { return github.check(call.caller.user, call.path.at("host")); });

  router.add("DELETE", "/github/{host}", "Remove a connection and its token").reply([&](Call& call) -> Task<Nothing> {
    co_await github.disconnect(call.caller.user, call.path.at("host"));
    co_return Nothing{};
  });

  paged(router.add("GET", "/github/{host}/repositories", "List the repositories there, the latest pushed to first"))
      .reply(
          [&](Call& call) { return github.repositories(call.caller.user, call.path.at("host"), call.query("after")); });

  paged(router.add("GET", "/github/{host}/repositories/{account}/{name}/branches", "List a repository's branches"))
      .reply([&](Call& call) {
        return github.branches(call.caller.user, call.path.at("host"),
                               call.path.at("account") + "/" + call.path.at("name"), call.query("after"));
      });
}

}  // namespace roost::api
