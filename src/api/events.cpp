#include "api/routes.hpp"
#include "http/sse.hpp"

namespace roost::api {
namespace {

using session::EventLog;
using session::Seq;

Task<> stream_events(EventLog& log, SessionId session, Seq after, ByteSink& client) {
  const auto watch = log.watch(session);
  while (true) {
    const auto version = watch->version;
    const auto page = co_await log.read(session, {.after = after, .limit = 500});
    for (const auto& event : page.events) {
      co_await client.write(http::format_event(event.seq, json_text(event.json)));
      after = event.seq;
    }
    while (!page.has_more && watch->version == version) {
      co_await race(watch->until_past(version), sleep_for(15s));
      if (watch->version == version) co_await client.write(http::heartbeat);
    }
  }
}

http::Response render(std::vector<session::Event> events, Json next) {
  boost::json::array items;
  for (auto& event : events) items.push_back(std::move(event.json));
  return http::json_response(JsonObject{{"items", std::move(items)}, {"next", std::move(next)}});
}

Task<http::Response> page_of_events(const EventLog& log, SessionId session, session::EventRange range) {
  auto page = co_await log.read(session, range);
  Json next;
  if (page.has_more) next = std::to_string((range.before ? page.events.front() : page.events.back()).seq);
  co_return render(std::move(page.events), std::move(next));
}

bool wants_stream(const Call& call) {
  const auto accept = call.request.head().headers.find("Accept").value_or("");
  if (accept.find("text/event-stream") != std::string::npos) return true;
  return accept.find("json") == std::string::npos && !call.query("after") && !call.query("before") &&
         !call.query("limit");
}

Seq resume_point(const Call& call) {
  const auto last = call.request.head().headers.find("Last-Event-ID");
  if (!last || last->empty()) return call.count("after").value_or(0);
  if (const auto seq = parse_count(*last)) return *seq;
  fail(ErrorKind::invalid, "Last-Event-ID must be the seq of an event, not '{}'", printable(*last, 40));
}

}  // namespace

void add_event_routes(Router& router, session::Sessions& sessions, session::EventLog& log) {
  router
      .add("GET", "/sessions/{id}/events", "Follow a session's log as server-sent events, or read a page of it as JSON")
      .header("Last-Event-ID", "A stream goes on after this seq.")
      .query("after", "Events after this seq.")
      .query("before", "The last events before this seq. `next` is then the `before` of the earlier page.")
      .query("limit", "How many at most: 100 by default, and up to 1000. A page also ends at about 1 MiB.")
      .gives("text/event-stream")
      .gives("application/json", schema_of<store::Page<session::EventHead>>())
      .handle([&](Call& call) -> Task<http::Response> {
        const auto id = (co_await sessions.get(call.caller.user, call.id<SessionId>())).id;
        if (!wants_stream(call)) {
          co_return co_await page_of_events(log, id,
                                            {call.count("after").value_or(0), call.count("before"), call.limit()});
        }
        co_return http::stream_response("text/event-stream", [&log, id, after = resume_point(call)](ByteSink& client) {
          return stream_events(log, id, after, client);
        });
      });

  router.add("GET", "/sessions/{id}/outline", "Give its latest plan and commands, and the messages of its open turns")
      .gives("application/json", schema_of<store::Page<session::EventHead>>())
      .handle([&](Call& call) -> Task<http::Response> {
        const auto id = (co_await sessions.get(call.caller.user, call.id<SessionId>())).id;
        co_return render(co_await log.outline(id), nullptr);
      });
}

}  // namespace roost::api
