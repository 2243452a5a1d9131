#include "api/memory_routes.hpp"
#include "memory/timeline/timeline.hpp"

namespace roost::api {
namespace {

using memory::timeline::Settings;

struct MessageBatch {
  std::vector<memory::timeline::DatedMessage> messages;
};
BOOST_DESCRIBE_STRUCT(MessageBatch, (), (messages))

struct CondenseRequest {
  std::optional<Time> now;  ///< The time to treat as the present.
};
BOOST_DESCRIBE_STRUCT(CondenseRequest, (), (now))

}  // namespace

void add_timeline_routes(Router& router, memory::Timeline& timeline) {
  router.add("POST", "/memory/messages", "Add dated messages from elsewhere; a repeat of a source and id has no effect")
      .takes<MessageBatch>()
      .reply([&](Call& call) -> Task<memory::Ingested> {
        co_return co_await timeline.ingest(call.caller.user, (co_await call.body<MessageBatch>()).messages);
      });

  router.add("POST", "/memory/condense", "Summarise the periods that have ended, and remove what is past its retention")
      .takes<CondenseRequest>()
      .reply([&](Call& call) -> Task<memory::Condensed> {
        const auto request = co_await call.body<CondenseRequest>();
        co_return co_await timeline.condense(call.caller.user, request.now.value_or(now()));
      });

  router.add("GET", "/memory/settings", "Give the timeline's settings").reply([&](Call& call) {
    return timeline.settings(call.caller.user);
  });

  router.add("PATCH", "/memory/settings", "Change those that are given; `default` undoes a choice")
      .takes<Settings>()
      .reply([&](Call& call) -> Task<Settings> {
        co_return co_await timeline.change_settings(call.caller.user, co_await call.body<Settings>());
      });
}

}  // namespace roost::api
