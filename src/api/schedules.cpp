#include "api/agent_routes.hpp"
#include "api/paging.hpp"

namespace roost::api {

void add_schedule_routes(Router& router, session::Schedules& schedules) {
  using session::Schedule;

  router.add("POST", "/schedules", "Have a message sent to a session, once or regularly")
      .takes<session::ScheduleRequest>()
      .reply(
          [&](Call& call) -> Task<Schedule> {
            co_return co_await schedules.add(call.caller.user, ScheduleId::generate(),
                                             co_await call.body<session::ScheduleRequest>());
          },
          201);

  paged(router.add("GET", "/schedules", "List schedules, newest first"))
      .query("session", "Only those of this session.")
      .reply([&](Call& call) -> Task<store::Page<Schedule>> {
        const auto session = call.query("session");
        co_return make_page(
            call, co_await schedules.list(call.caller.user,
                                          session ? std::optional(SessionId::parse(*session)) : std::nullopt));
      });

  router.add("DELETE", "/schedules/{id}", "Remove a schedule").reply([&](Call& call) -> Task<Nothing> {
    co_await schedules.remove(call.caller.user, call.id<ScheduleId>());
    co_return Nothing{};
  });
}

}  // namespace roost::api
