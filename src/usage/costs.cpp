#include "usage/costs.hpp"

#include "usage/csv.hpp"

namespace roost::usage {
namespace {

using store::Transaction;

std::string date_of(Day day) {
  return to_string(start_of(day)).substr(0, 10);
}

std::string sums_of(std::initializer_list<std::string_view> columns) {
  std::vector<std::string> sums;
  for (const auto column : columns) sums.push_back(fmt::format("CAST(COALESCE(SUM({}), 0) AS BIGINT)", column));
  return join(sums, ", ");
}

double scaled(const store::Row& row, std::size_t column, double unit) {
  return static_cast<double>(row.get<std::int64_t>(column)) / unit;
}

/// In both queries, the sums follow the owner, their name and the group.
constexpr std::size_t first_sum = 3;

Costs costs_of_models(const store::Row& row) {
  const store::Row sums{{row.values.begin() + first_sum, row.values.end()}};
  Costs costs;
  Billionths cost = 0;
  sums.read(costs.input, costs.output, costs.cache_read, costs.cache_write, cost, costs.calls, costs.unpriced_calls);
  costs.cost = costs.model_cost = in_dollars(cost);
  return costs;
}

Costs costs_of_resources(const store::Row& row) {
  const store::Row sums{{row.values.begin() + first_sum, row.values.end()}};
  constexpr double gib_hour = 1024 * 3600;
  Costs costs;
  sums.read(costs.sent, costs.received);
  costs.running_seconds = scaled(sums, 2, 1000);
  costs.asleep_seconds = scaled(sums, 3, 1000);
  costs.cpu_seconds = scaled(sums, 4, 1000);
  costs.ram_gib_hours = scaled(sums, 5, gib_hour);
  costs.disk_gib_hours = scaled(sums, 6, gib_hour);
  costs.cost = costs.resource_cost = scaled(sums, 7, 1e9);
  costs.saved = scaled(sums, 8, 1e9);
  return costs;
}

std::vector<store::Row> select(Transaction& sql, const CostQuery& query, std::string_view table, std::string_view day,
                               const std::string& sums, std::string_view clock, std::int64_t a_day) {
  const auto group = query.by == Grouping::day       ? day
                     : query.by == Grouping::session ? "NULLIF(session_id, '')"
                                                     : "users.id";
  return sql.query(
      fmt::format("SELECT users.id, COALESCE(outside_id, name), {0}, {1} FROM users JOIN {2} ON owner_id = users.id"
                  " WHERE {3} >= ? AND {3} < ? AND {4} AND COALESCE(session_id, '') = COALESCE(?, session_id, '')"
                  " GROUP BY 1, 2, 3",
                  group, sums, table, clock,
                  query.user      ? "users.id = ?"
                  : query.service ? "service_id = ?"
                                  : "users.id <> ?"),
      query.first * a_day, (query.last + 1) * a_day, query.user.value_or(query.service.value_or(UserId())),
      query.session);
}

CostKey key_of(const store::Row& row, Grouping by) {
  if (by == Grouping::day) return {date_of(row.get<Day>(2))};
  CostKey key{.user = row.get<UserId>(0), .name = row.get<std::string>(1)};
  if (by == Grouping::session) key.session = row.get<std::optional<SessionId>>(2);
  return key;
}

}  // namespace

Costs& Costs::operator+=(const Costs& more) {
  for_each_field<Costs>([&](std::string_view /*name*/, auto field) { this->*field += more.*field; });
  return *this;
}

CostReport report_costs(Transaction& sql, const CostQuery& query) {
  CostReport report;
  std::map<std::string, CostRow> rows;
  std::set<UserId> active;
  const auto add = [&](const store::Row& row, const Costs& costs) {
    const auto key = key_of(row, query.by);
    rows.try_emplace(encode(key), CostRow{key}).first->second += costs;
    report.total += costs;
    if (costs.is_active()) active.insert(row.get<UserId>(0));
  };
  const auto tokens =
      sums_of({"input", "output", "cache_read", "cache_write", "cost"}) + ", COUNT(*), COUNT(*) - COUNT(cost)";
  for (const auto& row : select(sql, query, "model_calls", "time / 86400000", tokens, "time", 24h / 1ms))
    add(row, costs_of_models(row));
  const auto resources = sums_of({"sent", "received", "running_ms", "asleep_ms", "cpu_ms", "ram_mib_seconds",
                                  "disk_mib_seconds", "cost", "saved"});
  for (const auto& row : select(sql, query, "resource_use", "day", resources, "day", 1))
    add(row, costs_of_resources(row));

  for (auto& [key, row] : rows) report.items.push_back(std::move(row));
  std::ranges::sort(report.items, {},
                    [](const CostRow& row) { return std::tuple(row.day, -row.cost, row.name, row.user, row.session); });
  report.since = date_of(query.first);
  report.until = date_of(query.last);
  report.active_users = std::ssize(active);
  if (!active.empty()) report.cost_per_active_user = report.total.cost / static_cast<double>(active.size());
  return report;
}

std::string to_csv(const CostReport& report) {
  std::vector<std::string> cells;
  const auto add_name = [&](std::string_view name, auto /*field*/) { cells.emplace_back(name); };
  for_each_field<CostKey>(add_name);
  for_each_field<Costs>(add_name);
  // Without the byte order mark, Excel reads it in the system's code page.
  auto text = "\xEF\xBB\xBF" + join(cells, ",") + "\r\n";
  for (const auto& row : report.items) {
    cells.clear();
    for_each_field<CostKey>([&](std::string_view /*name*/, auto field) {
      cells.push_back(row.*field ? csv_text(from_json<std::string>(to_json(row.*field))) : "");
    });
    for_each_field<Costs>([&](std::string_view /*name*/, auto field) {
      if constexpr (std::same_as<decltype(field), double Costs::*>) {
        cells.push_back(fmt::format("{:.6f}", row.*field));
      } else {
        cells.push_back(std::to_string(row.*field));
      }
    });
    text += join(cells, ",") + "\r\n";
  }
  return text;
}

}  // namespace roost::usage
