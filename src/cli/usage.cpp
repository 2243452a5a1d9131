#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/terminal_text.hpp"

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

Task<int> show(const Invocation& invocation) {
  http::Query query;
  if (const auto session = invocation.find("--session")) query["session"] = *session;
  if (const auto since = invocation.find("--since")) query["since"] = start_of(*since);
  auto list = co_await list_all(http::with_query("/usage", query));
  const auto all = from_json<std::vector<Usage>>(list.at("items"));
  const auto total = total_of(all);
  if (all.size() > 1 && !invocation.wants_json()) list.at("items").as_array().push_back(to_json(total));
  print_list<Usage>(invocation, list, {"MODEL", "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"},
                    row_of);
  if (total.unpriced_calls > 0 && !invocation.wants_json())
    say(fmt::format("Unpriced is not free: `{} price set` gives a model a price.", own_name()));
  co_return 0;
}

}  // namespace

void add_usage_command(std::vector<Command>& commands) {
  commands.push_back({"usage",
                      "Show the tokens used, and their cost",
                      {{"--session ID", "Only this session's"},
                       {"--since WHEN", "A time ago, like 7d, or a date in UTC, like 2030-01-31"}},
                      show});
}

}  // namespace roost::cli
