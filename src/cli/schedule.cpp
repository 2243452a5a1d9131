#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

struct Schedule {
  std::string id;
  std::string session;
  std::string text;
  std::optional<std::string> cron;
  std::optional<std::string> time_zone;
  std::optional<Time> next_at;
};
BOOST_DESCRIBE_STRUCT(Schedule, (), (id, session, text, cron, time_zone, next_at))

/// $TZ is a name or a path, with or without a colon before it.
std::string local_time_zone() {
  auto zone = server::environment("TZ").value_or("/etc/localtime");
  if (zone.starts_with(':')) zone.erase(0, 1);
  if (!zone.starts_with('/')) return zone.empty() ? "UTC" : zone;

  constexpr std::string_view folder = "zoneinfo/";
  std::error_code error;
  for (const auto& path : {zone, fs::read_symlink(zone, error).string()}) {
    if (const auto at = path.rfind(folder); at != std::string::npos) return path.substr(at + folder.size());
  }
  return std::string(trim(read_file_if_present("/etc/timezone").value_or("UTC")));
}

/// "2030-01-31 09:00 UTC, in 3h"
std::string next_run(const Schedule& schedule) {
  if (!schedule.next_at) return "never";
  const auto time = to_string(*schedule.next_at);
  return fmt::format("{} {} UTC, in {}", time.substr(0, 10), time.substr(11, 5),
                     roughly(*schedule.next_at - now() + 1s));
}

Task<int> add(const Invocation& invocation) {
  auto wanted = invocation.texts({"cron", "at"});
  if (const auto delay = invocation.find("--in")) wanted["delay"] = to_json(parse_duration(*delay));
  if (wanted.size() != 1) fail(ErrorKind::invalid, "say when, with one of --cron, --at and --in");
  if (!invocation.has("--in"))
    wanted["time_zone"] = to_json(invocation.find("--time-zone").value_or(local_time_zone()));
  wanted["session"] = to_json(invocation.get("SESSION"));
  wanted["text"] = require_utf8(invocation.get("TEXT"));

  const auto reply = co_await call("POST", "/schedules", wanted);
  const auto schedule = from_json<Schedule>(reply);
  print_result(invocation, reply, schedule.id);
  if (!invocation.wants_json()) say("Next: " + next_run(schedule));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  http::Query query;
  if (const auto session = invocation.find("--session")) query["session"] = *session;
  print_list<Schedule>(invocation, co_await list_all(http::with_query("/schedules", query)),
                       {"ID", "SESSION", "WHEN", "NEXT", "TEXT"}, [](const Schedule& one) -> Row {
                         return {one.id, one.session, one.cron ? *one.cron + " " + one.time_zone.value_or("") : "once",
                                 next_run(one), printable(one.text, 60)};
                       });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("schedules")));
  co_return 0;
}

}  // namespace

void add_schedule_commands(std::vector<Command>& commands) {
  commands.push_back({"schedule", "Messages that are sent at set times"});
  commands.push_back({"schedule add",
                      "Send a message to a session later, once or again and again",
                      {{"SESSION", "Who gets it"},
                       {"TEXT", "The message"},
                       {"--cron FIELDS", "Again and again, like '0 9 * * 1-5'"},
                       {"--at TIME", "Once: '2030-01-31 09:00' in the time zone, or RFC 3339"},
                       {"--in TIME", "Once, after a time like 10m"},
                       {"--time-zone ZONE", "Like Europe/Paris [this host's]"}},
                      add});
  commands.push_back({"schedule ls", "List schedules", {{"--session ID", "Only this session's"}}, list});
  commands.push_back({"schedule rm", "Remove a schedule", {{"ID", "From `roost schedule ls`"}}, remove});
}

}  // namespace roost::cli
