#include "api/app_routes.hpp"
#include "http/sse.hpp"

namespace roost::api {
namespace {

using approval::Approval;
using session::SessionInfo;

constexpr std::int64_t most_sessions = 100;

/// What differs from the one before it. The first of a stream has everything.
struct Overview {
  std::vector<SessionInfo> sessions;
  std::vector<Approval> approvals;
  std::vector<std::string> gone;  ///< The ids of either that are no longer part of it.
};
BOOST_DESCRIBE_STRUCT(Overview, (), (sessions, approvals, gone))

using Sent = std::map<std::string, std::string>;

Overview changes_since(Sent& sent, Overview present) {
  auto earlier = std::exchange(sent, {});
  const auto is_known = [&](const std::string& id, const std::string& version) {
    sent[id] = version;
    const auto old = earlier.extract(id);
    return old && old.mapped() == version;
  };
  std::erase_if(present.sessions, [&](const SessionInfo& one) { return is_known(one.id.str(), encode(one)); });
  std::erase_if(present.approvals, [&](const Approval& one) { return is_known(one.id.str(), ""); });
  for (const auto& [id, version] : earlier) present.gone.push_back(id);
  return present;
}

Task<> stream_overview(session::Sessions& sessions, session::EventLog& log, approval::Approvals& approvals,
                       UserId owner, ByteSink& client) {
  Sent sent;
  const auto milestones = log.watch_milestones(owner);
  for (std::int64_t number = 1;; ++number) {
    const auto sessions_version = milestones->version;
    const auto approvals_version = approvals.version();
    Overview present{co_await sessions.recent(owner, most_sessions)};
    present.approvals = co_await approvals.list(owner, approval::Status::open, {Time::max(), ""}, 1000);
    const auto news = changes_since(sent, std::move(present));
    const bool has_news = number == 1 || !news.sessions.empty() || !news.approvals.empty() || !news.gone.empty();
    co_await client.write(has_news ? http::format_event(number, encode(news)) : std::string(http::heartbeat));
    // A burst of changes becomes one event.
    co_await sleep_for(100ms);
    co_await race(race(milestones->until_past(sessions_version), approvals.until_changed(approvals_version)),
                  sleep_for(15s));
  }
}

}  // namespace

void add_overview_route(Router& router, session::Sessions& sessions, session::EventLog& log,
                        approval::Approvals& approvals) {
  router.add("GET", "/overview", "Follow the open approvals and the 100 latest sessions, as server-sent events")
      .gives("text/event-stream", schema_of<Overview>())
      .handle([&](Call& call) -> Task<http::Response> {
        co_return http::stream_response("text/event-stream", [&, owner = call.caller.user](ByteSink& client) {
          return stream_overview(sessions, log, approvals, owner, client);
        });
      });
}

}  // namespace roost::api
