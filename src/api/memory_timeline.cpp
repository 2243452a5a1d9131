#include "api/memory_routes.hpp"
#include "memory/timeline/timeline.hpp"
#include "session/cron.hpp"

namespace roost::api {
namespace {

using memory::timeline::DatedMessage;
using memory::timeline::Settings;

struct GivenMessage {
  std::string source;
  std::string id;
  std::string time;  ///< With no offset, it is in the user's time zone.
  std::string from;
  std::vector<std::string> to;
  std::string subject;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(GivenMessage, (), (source, id, time, from, to, subject, text))

struct MessageBatch {
  std::vector<GivenMessage> messages;
};
BOOST_DESCRIBE_STRUCT(MessageBatch, (), (messages))

struct CondenseRequest {
  std::optional<std::string> now;  ///< The time to treat as the present.
};
BOOST_DESCRIBE_STRUCT(CondenseRequest, (), (now))

std::vector<DatedMessage> checked(const MessageBatch& batch, const std::string& zone) {
  std::vector<DatedMessage> messages;
  for (const auto& [source, id, time, from, to, subject, text] : batch.messages) {
    try {
      DatedMessage message{source, id, session::parse_moment(time, zone), from, to, subject, text};
      message.validate();
      messages.push_back(std::move(message));
    } catch (const Error& error) {
      fail(ErrorKind::invalid, "message {}: {}", messages.size() + 1, error.what());
    }
  }
  return messages;
}

}  // namespace

void add_timeline_routes(Router& router, memory::Timeline& timeline) {
  router.add("POST", "/memory/messages", "Add dated messages from elsewhere; a repeat of a source and id has no effect")
      .takes<MessageBatch>()
      .reply([&](Call& call) -> Task<memory::Ingested> {
        const auto batch = co_await call.body<MessageBatch>();
        const auto zone = (co_await timeline.settings(call.caller.user)).zone();
        co_return co_await timeline.ingest(call.caller.user, checked(batch, zone));
      });

  router.add("POST", "/memory/condense", "Summarise the periods that have ended, and remove what is past its retention")
      .takes<CondenseRequest>()
      .reply([&](Call& call) -> Task<memory::Condensed> {
        const auto request = co_await call.body<CondenseRequest>();
        const auto zone = (co_await timeline.settings(call.caller.user)).zone();
        co_return co_await timeline.condense(call.caller.user,
                                             request.now ? session::parse_moment(*request.now, zone) : now());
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
