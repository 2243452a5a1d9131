#include "api/monitor.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include "api/routes.hpp"
#include "usage/costs.hpp"

namespace roost::api {
namespace {

using store::Transaction;

/// The values of one scrape.
class Scrape {
 public:
  template <class Number>
  void gauge(const std::string& name, const std::string& help, Number value, const prometheus::Labels& labels = {}) {
    auto& family = gauges_[name];
    if (family == nullptr) family = &prometheus::BuildGauge().Name(name).Help(help).Register(registry);
    family->Add(labels).Set(static_cast<double>(value));
  }

  prometheus::Registry registry;

 private:
  std::map<std::string, prometheus::Family<prometheus::Gauge>*> gauges_;
};

void add_machines(Scrape& scrape, const machine::Machines& machines) {
  using enum machine::State;
  constexpr const char* help = "How many machines are in each state.";
  for (const auto state : {running, paused, stopped, archived}) {
    const auto count =
        std::ranges::count(machines.all(), state, [](const auto& one) { return one.second->record().state; });
    scrape.gauge("roost_machines", help, count, {{"state", to_string(state)}});
  }
  scrape.gauge("roost_machines", help, machines.spares(), {{"state", "spare"}});
  const auto room = machines.hosts().report();
  scrape.gauge("roost_ram_limit_bytes", "The RAM that all machines may take.", room.ram_limit.count);
  scrape.gauge("roost_ram_used_bytes", "The RAM of the machines that are awake.", room.ram_in_use.count);
  scrape.gauge("roost_disk_free_bytes", "What is free on the disks that hold machines.", room.disk_free.count);
  scrape.gauge("roost_disk_needed_bytes", "With less than this free, machines are paused.", room.disk_needed.count);
}

void add_fleet(Scrape& scrape, const machine::Machines& machines) {
  for (const auto* worker : machines.hosts().all()) {
    if (worker->is_local()) continue;
    scrape.gauge("roost_worker_state", "1 for the state that each worker is in.", 1,
                 {{"worker", worker->name()}, {"state", to_string(worker->standing())}});
    scrape.gauge("roost_worker_disk_free_bytes", "What is free on each worker's disk.", worker->disk_free().count,
                 {{"worker", worker->name()}});
  }
  scrape.gauge("roost_disks_to_copy", "Sleeping machines whose disk has yet to reach the object store.",
               std::ranges::count_if(machines.all(), [](const auto& one) { return one.second->needs_copy(); }));
}

void add_rows(Scrape& scrape, Transaction& sql) {
  const auto count = [&](const char* name, const char* help, const std::string& rows) {
    scrape.gauge(name, help, sql.query_one("SELECT COUNT(*) FROM " + rows)->get<std::int64_t>(0));
  };
  count("roost_users", "Users, with end users.", "users WHERE created_at > 0 AND is_leaving = 0");
  count("roost_sessions", "Sessions.", "sessions WHERE removed = 0");
  count("roost_turns_open", "Turns that run, or wait to.", "turns WHERE status IS NULL");
  count("roost_approvals_open", "Questions that wait for a person.", "approvals WHERE status = 'open'");
  count("roost_callback_deliveries_waiting", "Webhooks that have yet to arrive.", "deliveries");

  const auto today = usage::report_costs(sql, {.by = usage::Grouping::day, .first = usage::day_of(now())});
  constexpr const char* help = "What was used since midnight in UTC has cost.";
  scrape.gauge("roost_cost_today_dollars", help, today.total.model_cost, {{"kind", "models"}});
  scrape.gauge("roost_cost_today_dollars", help, today.total.resource_cost, {{"kind", "resources"}});
  scrape.gauge("roost_active_users_today", "Those who ran a machine or called a model since then.", today.active_users);
}

}  // namespace

Task<std::string> Monitor::metrics() const {
  Scrape scrape;
  scrape.gauge("roost_build_info", "The server's version.", 1, {{"version", version()}});
  scrape.gauge("process_resident_memory_bytes", "The server's resident memory.",
               parse_count(split(read_file("/proc/self/statm"), ' ').at(1)).value_or(0) * ::getpagesize());
  scrape.gauge("roost_http_streams", "Responses of the API that are being streamed.", throttle_.open_streams());
  auto& responses = prometheus::BuildCounter()
                        .Name("roost_http_responses_total")
                        .Help("Responses, by status.")
                        .Register(scrape.registry);
  for (const auto& [status, count] : responses_)
    responses.Add({{"code", std::to_string(status)}}).Increment(static_cast<double>(count));
  add_machines(scrape, services_.machines);
  if (services_.machines.hosts().is_fleet()) add_fleet(scrape, services_.machines);
  co_await services_.database.read([&](Transaction& sql) { add_rows(scrape, sql); });
  co_return prometheus::TextSerializer().Serialize(scrape.registry.Collect()) +
      services_.machines.wake_metrics().expose();
}

void Monitor::add_route(Router& router) {
  router.add("GET", "/metrics", "The server's figures, for Prometheus")
      .for_administrators()
      .gives("text/plain")
      .handle([this](Call& /*call*/) -> Task<http::Response> {
        http::Response response{.body = co_await metrics()};
        response.headers.add("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
        co_return response;
      });
}

Task<std::optional<http::Response>> Monitor::intercept(const http::Request& request) const {
  const auto& path = request.target().segments;
  if (path.size() != 1 || (path[0] != "healthz" && path[0] != "readyz")) co_return std::nullopt;
  if (path[0] == "healthz") co_return http::json_response(JsonObject{{"ok", true}});
  bool has_database = true;
  try {
    co_await services_.database.read([](Transaction& sql) { sql.query("SELECT 1 FROM schema_versions"); });
  } catch (const Error&) {
    has_database = false;
  }
  const bool has_disk = services_.machines.capacity().spare_disk() >= Bytes{};
  const bool is_ready = has_database && has_disk;
  co_return http::json_response(JsonObject{{"ok", is_ready}, {"database", has_database}, {"disk", has_disk}},
                                is_ready ? 200 : 503);
}

}  // namespace roost::api
