#include <cmath>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/terminal_text.hpp"
#include "usage/costs.hpp"

namespace roost::cli {
namespace {

struct Usage {
  std::string model;
  std::int64_t calls = 0;
  std::int64_t input = 0;
  std::int64_t output = 0;
  std::int64_t cache_read = 0;
  std::int64_t cache_write = 0;
  std::optional<double> cost;
  std::int64_t unpriced_calls = 0;
};
BOOST_DESCRIBE_STRUCT(Usage, (), (model, calls, input, output, cache_read, cache_write, cost, unpriced_calls))

/// From "7d", a date, or a time, which the server judges.
std::string start_of(const std::string& since) {
  if (since.size() < 10 || since[4] != '-') return to_string(now() - parse_duration(since));
  return since.size() == 10 ? since + "T00:00:00.000Z" : since;
}

Row row_of(const Usage& one) {
  return {one.model,
          with_commas(one.calls),
          with_commas(one.input),
          with_commas(one.output),
          with_commas(one.cache_read),
          with_commas(one.cache_write),
          describe_cost(one.cost, one.unpriced_calls > 0)};
}

Usage total_of(const std::vector<Usage>& all) {
  Usage total{"total"};
  for (const auto& one : all) {
    for (const auto count : {&Usage::calls, &Usage::input, &Usage::output, &Usage::cache_read, &Usage::cache_write,
                             &Usage::unpriced_calls}) {
      total.*count += one.*count;
    }
    if (one.cost) total.cost = total.cost.value_or(0) + *one.cost;
  }
  return total;
}

std::string bar(double value, double most) {
  std::string text;
  for (auto count = most > 0 ? std::lround(value / most * 20) : 0; count > 0; --count) text += "█";
  return text;
}

std::string lasting(double seconds) {
  return to_string(std::chrono::seconds(std::llround(seconds)));
}

void print_costs(const usage::CostReport& report, const std::string& by) {
  const auto dollars = [](double amount) { return describe_cost(amount, false); };
  double most = 0;
  for (const auto& one : report.items) most = std::max(most, one.cost);
  const auto heading = by == "day" ? "DAY" : by == "session" ? "SESSION" : "USER";
  std::vector<Row> rows{{heading, "RUNNING", "ASLEEP", "RAM GiB·h", "DISK GiB·h", "SENT", "MODELS", "THE REST", "COST",
                         "SLEEP SAVED", ""}};
  for (const auto& one : report.items) {
    const auto session = one.session
                             ? one.session->str() + " " + printable(one.title.value_or(one.name.value_or("")), 24)
                             : "none, " + one.name.value_or("");
    rows.push_back({by == "session" ? session : one.day.value_or(one.name.value_or("")), lasting(one.running_seconds),
                    lasting(one.asleep_seconds), fmt::format("{:.2f}", one.ram_gib_hours),
                    fmt::format("{:.2f}", one.disk_gib_hours), to_string(Bytes{one.sent}),
                    describe_cost(one.model_cost, one.unpriced_calls > 0), dollars(one.resource_cost),
                    dollars(one.cost), dollars(one.saved), bar(one.cost, most)});
  }
  print_table(rows);
  print(fmt::format("\nFrom {} to {}: {}, or {} for each of {} active users. Sleep saved {}.", report.since,
                    report.until, dollars(report.total.cost), dollars(report.cost_per_active_user), report.active_users,
                    dollars(report.total.saved)));
}

Task<std::string> costs_path(const Invocation& invocation) {
  http::Query query{{"user", "all"}, {"by", invocation.find("--by").value_or("user")}};
  if (const auto user = invocation.find("--user")) query["user"] = co_await find_user(*user);
  if (const auto session = invocation.find("--session")) query["session"] = *session;
  if (const auto since = invocation.find("--since")) query["since"] = start_of(*since).substr(0, 10);
  if (const auto until = invocation.find("--until")) query["until"] = *until;
  if (invocation.has("--csv")) query["format"] = "csv";
  co_return http::with_query("/costs", query);
}

/// The caller's own, to the millisecond.
Task<Json> tokens_by_model(const Invocation& invocation) {
  http::Query query;
  if (const auto session = invocation.find("--session")) query["session"] = *session;
  if (const auto since = invocation.find("--since")) query["since"] = start_of(*since);
  return list_all(http::with_query("/usage", query));
}

Task<int> show(const Invocation& invocation) {
  if (invocation.has("--csv")) {
    const auto path = co_await costs_path(invocation);
    co_await pass_on(false, co_await fetch_bytes(path));
    co_return 0;
  }
  const bool has_models = !invocation.has("--by") && !invocation.has("--user") && !invocation.has("--until");
  Json list;
  if (has_models) list = co_await tokens_by_model(invocation);
  const auto path = co_await costs_path(invocation);
  const auto costs = co_await call("GET", path);
  if (invocation.wants_json()) {
    if (has_models) list.as_object()["costs"] = costs;
    print(json_text(has_models ? list : costs));
    co_return 0;
  }

  const auto report = from_json<usage::CostReport>(costs);
  const auto all = has_models ? from_json<std::vector<Usage>>(list.at("items")) : std::vector<Usage>();
  // For one person who has run no machine, the models' table says it all.
  const bool has_costs = all.empty() || report.active_users > 1 || report.total.running_seconds > 0;
  if (has_costs) print_costs(report, invocation.find("--by").value_or("user"));
  if (!all.empty()) {
    if (has_costs) print("\nYour own calls to models:");
    if (all.size() > 1) list.at("items").as_array().push_back(to_json(total_of(all)));
    print_list<Usage>(invocation, list, {"MODEL", "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"},
                      row_of);
  }
  if (report.total.unpriced_calls > 0)
    say(fmt::format("Unpriced is not free: `{} price set` gives a model a price.", own_name()));
  co_return 0;
}

}  // namespace

void add_usage_command(std::vector<Command>& commands) {
  commands.push_back({"usage",
                      "Show what each active user costs, what sleep saved, and your tokens by model",
                      {{"--by WHAT", "Only the costs, for each user, session or day"},
                       {"--user NAME", "Only this user's [everyone's, for an administrator]"},
                       {"--session ID", "Only this session's"},
                       {"--since WHEN", "A time ago, like 7d, or a date in UTC, like 2030-01-31 [30d, for costs]"},
                       {"--until DATE", "The last day"},
                       {"--csv", "The costs, for a spreadsheet"}},
                      show});
}

}  // namespace roost::cli
