#include "cli/fleet.hpp"

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"
#include "server/database.hpp"
#include "server/roles.hpp"

namespace roost::cli {
namespace {

using fleet::WorkerInfo;

Task<int> list(const Invocation& invocation) {
  print_list<WorkerInfo>(invocation, co_await call("GET", "/workers"),
                         {"NAME", "STATE", "ADDRESS", "ISOLATION", "MACHINES", "AWAKE", "RAM", "FREE DISK"},
                         [](const WorkerInfo& one) -> Row {
                           return {one.name,
                                   to_string(one.state),
                                   one.address,
                                   to_string(one.isolation),
                                   std::to_string(one.machines),
                                   std::to_string(one.awake),
                                   fmt::format("{} of {}", to_string(one.ram_in_use), to_string(one.ram_limit)),
                                   to_string(one.disk_free)};
                         });
  co_return 0;
}

Task<int> drain(const Invocation& invocation) {
  auto worker = from_json<WorkerInfo>(co_await call("POST", invocation.path_of("workers", "NAME") + "/drain"));
  for (std::int64_t told = 0; worker.machines > 0 && !invocation.has("--detach"); co_await sleep_for(500ms)) {
    if (worker.state == machine::Standing::lost)
      fail(ErrorKind::unavailable,
           "{} is lost, and is drained if it comes back; until then each of its machines goes on from its last copy "
           "when it is used",
           worker.name);
    if (worker.state < machine::Standing::draining) fail(ErrorKind::conflict, "{} was resumed", worker.name);
    if (told == 0 && worker.awake > 0 && worker.isolation == machine::Isolation::container)
      say("A container that has a turn or is a sandbox holds this up, for drain_time at most.");
    if (std::exchange(told, worker.machines) != worker.machines) say(fmt::format("Machines left: {}", told));
    const auto all = from_json<store::Page<WorkerInfo>>(co_await call("GET", "/workers")).items;
    const auto found = std::ranges::find(all, worker.name, &WorkerInfo::name);
    worker = found != all.end() ? *found : WorkerInfo{worker.name};
  }
  print_result(invocation, to_json(worker),
               fmt::format("{} is {}.", worker.name, worker.machines > 0 ? "draining" : "drained"));
  co_return 0;
}

Task<int> resume(const Invocation& invocation) {
  const auto reply = co_await call("POST", invocation.path_of("workers", "NAME") + "/resume");
  const auto worker = from_json<WorkerInfo>(reply);
  print_result(invocation, reply, fmt::format("{} is {}.", worker.name, to_string(worker.state)));
  co_return 0;
}

Task<int> move(const Invocation& invocation) {
  if (is_remote()) fail(ErrorKind::invalid, "a move runs on the server's own host, with no ROOST_URL");
  const auto url = invocation.has("URL") ? invocation.get("URL") : read_secret("The database's URL");
  const auto home = server::Home::from_environment();
  const auto moved = co_await server::move_database(home, url);
  print_result(invocation, to_json(moved),
               fmt::format("PostgreSQL has all {} rows, and {} names it. Delete {} once you are content.", moved.rows,
                           home.settings_file().string(), moved.old_file));
  co_return 0;
}

Task<int> watch(const Invocation& invocation) {
  co_await server::run_watchdog(invocation.get("HOME"));
  co_return 0;
}

}  // namespace

Task<std::vector<WorkerInfo>> workers_if_any() {
  try {
    co_return from_json<store::Page<WorkerInfo>>(co_await call("GET", "/workers")).items;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::forbidden) throw;
  }
  co_return std::vector<WorkerInfo>();
}

void add_fleet_commands(std::vector<Command>& commands) {
  const Option name{"NAME", "The worker"};
  commands.push_back({"database", "Where this home's rows are"});
  commands.push_back(
      {"database move",
       "Move this home's SQLite database into PostgreSQL, while no server runs",
       {{"[URL]", "Of an empty database; without it, standard input, where others cannot see a password"}},
       move});
  commands.push_back({"worker", "The hosts that run a fleet's machines"});
  commands.push_back({"worker ls", "List them", {}, list});
  commands.push_back({"worker drain",
                      "Move its machines away, and give it no others",
                      {name, {"--detach", "Do not wait for that"}},
                      drain});
  commands.push_back({"worker resume", "Let it take machines again", {name}, resume});
  commands.push_back({"watchdog", "", {{"HOME", ""}}, watch});
}

}  // namespace roost::cli
