#include "api/paging.hpp"
#include "api/project_routes.hpp"

namespace roost::api {
namespace {

struct MessageRequest {
  std::string text;
  std::vector<FileId> files;
};
BOOST_DESCRIBE_STRUCT(MessageRequest, (), (text, files))

Route& idempotent(Route& route) {
  return route.header("Idempotency-Key", "A repeat with the same key gets the first reply, and has no effect.");
}

}  // namespace

void add_session_routes(Router& router, session::Sessions& sessions) {
  using namespace session;

  idempotent(router.add("POST", "/sessions", "Make a session, with a machine that starts at its first use"))
      .takes<SessionRequest>()
      .reply(
          [&](Call& call) -> Task<NewSession> {
            const auto request = co_await call.body<SessionRequest>();
            co_return co_await sessions.create(call.caller, request, call.idempotency_key());
          },
          201);

  idempotent(router.add("POST", "/sessions/{id}/fork", "Make a session like this one, on a fork of its machine"))
      .takes<ForkRequest>()
      .reply(
          [&](Call& call) -> Task<NewSession> {
            const auto request = co_await call.body<ForkRequest>();
            co_return co_await sessions.fork(call.caller.user, call.id<SessionId>(), request.checkpoint,
                                             call.idempotency_key());
          },
          201);

  paged(router.add("GET", "/sessions", "List sessions, newest first"))
      .reply([&](Call& call) -> Task<store::Page<SessionInfo>> {
        co_return make_page(call, co_await sessions.list(call.caller.user, start_of_page(call), call.limit() + 1));
      });

  router.add("GET", "/sessions/{id}", "Describe a session").reply([&](Call& call) {
    return sessions.get(call.caller.user, call.id<SessionId>());
  });

  router.add("PATCH", "/sessions/{id}", "Change a session's model or mode, or whether it asks for everything")
      .takes<Options>()
      .reply([&](Call& call) -> Task<SessionInfo> {
        co_return co_await sessions.change(call.caller.user, call.id<SessionId>(), co_await call.body<Options>());
      });

  router.add("DELETE", "/sessions/{id}", "Remove a session, its log and its machine")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await sessions.remove(call.caller.user, call.id<SessionId>());
        co_return Nothing{};
      });

  idempotent(router.add("POST", "/sessions/{id}/messages", "Send a message; it is on disk before the reply"))
      .takes<MessageRequest>()
      .reply(
          [&](Call& call) -> Task<Receipt> {
            const auto message = co_await call.body<MessageRequest>();
            co_return co_await sessions.post(call.caller.user, call.id<SessionId>(), {message.text, message.files},
                                             call.idempotency_key());
          },
          201);

  router.add("POST", "/sessions/{id}/cancel", "Ask the turn in progress to end").reply([&](Call& call) {
    return sessions.cancel(call.caller.user, call.id<SessionId>());
  });
}

}  // namespace roost::api
