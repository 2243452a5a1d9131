#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fleet.hpp"
#include "cli/output.hpp"
#include "server/checkup.hpp"

namespace roost::cli {
namespace {

server::Check check_room(const machine::CapacityReport& room) {
  return {"room", room.disk_free >= room.disk_needed,
          fmt::format("machines take {} of {} of RAM; the disk has {} free, of which {} is reserved",
                      to_string(room.ram_in_use), to_string(room.ram_limit), to_string(room.disk_free),
                      to_string(room.disk_needed))};
}

server::Check check_workers(const std::vector<fleet::WorkerInfo>& workers) {
  using enum machine::Standing;
  const auto count = [&](auto state) { return std::ranges::count(workers, state, &fleet::WorkerInfo::state); };
  const auto away = count(silent) + count(lost);
  return {"workers", count(ready) > 0 && away == 0,
          fmt::format("{} of {} are ready, and {} out of reach; `roost worker ls` lists them", count(ready),
                      workers.size(), away)};
}

void print_report(const server::Checkup& checkup, const std::optional<api::ServerStatus>& status) {
  if (const auto& isolation = checkup.isolation) {
    print(fmt::format("Isolation: {} ({})\n{}\n", to_string(isolation->isolation), isolation->backend,
                      printable(isolation->reason)));
    if (!isolation->install.empty()) print("To install Firecracker, run these, and restart the server:\n");
    for (const auto& command : isolation->install) print("  " + printable(command));
    if (!isolation->install.empty()) print("");
  }
  print(status ? fmt::format("Server: {} (process {}, version {})\n", status->url, status->pid, status->version)
               : "Server: not running\n");
  std::vector<Row> rows;
  rows.reserve(checkup.checks.size());
  for (const auto& check : checkup.checks) rows.push_back({check.ok ? "ok" : "FAILED", check.name, check.detail});
  print_table(rows);
}

Task<int> doctor(const Invocation& invocation) {
  server::Checkup checkup;
  if (!is_remote()) checkup = co_await server::check_host(server::Home::from_environment(), say);

  // A running server knows best: it may have been given flags.
  std::optional<api::ServerStatus> status;
  if (is_remote() || server::Home::from_environment().running_server()) {
    status = from_json<api::ServerStatus>(co_await call("GET", "/server"));
    checkup.isolation = *status;
    checkup.checks.push_back(check_room(status->capacity));
    if (const auto workers = co_await workers_if_any(); !workers.empty())
      checkup.checks.push_back(check_workers(workers));
  }

  const bool ok = std::ranges::all_of(checkup.checks, &server::Check::ok);
  if (invocation.wants_json()) {
    auto report = checkup.isolation ? to_json(*checkup.isolation).as_object() : JsonObject();
    report["ok"] = ok;
    report["server"] = status ? to_json<api::ServerAddress>(*status) : Json();
    report["checks"] = to_json(checkup.checks);
    print(json_text(report));
  } else {
    print_report(checkup, status);
  }
  co_return ok ? 0 : 1;
}

}  // namespace

void add_doctor_command(std::vector<Command>& commands) {
  commands.push_back({"doctor", "Say which isolation is in force and why, and check this host", {}, doctor});
}

}  // namespace roost::cli
