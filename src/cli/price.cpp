#include <charconv>
#include <cmath>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "server/settings.hpp"

namespace roost::cli {
namespace {

struct Price {
  std::string model;
  std::optional<double> input;
  std::optional<double> output;
  std::optional<double> cache_read;
  std::optional<double> cache_write;
  bool built_in = false;
};
BOOST_DESCRIBE_STRUCT(Price, (), (model, input, output, cache_read, cache_write, built_in))

Task<int> list(const Invocation& invocation) {
  const auto shown = [](std::optional<double> dollars) { return dollars ? fmt::format("${:g}", *dollars) : ""; };
  print_list<Price>(invocation, co_await list_all("/prices"),
                    {"MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "FROM"}, [&](const Price& one) -> Row {
                      return {one.model,
                              shown(one.input),
                              shown(one.output),
                              shown(one.cache_read),
                              shown(one.cache_write),
                              one.built_in ? "built in" : "set here"};
                    });
  co_return 0;
}

Task<int> set(const Invocation& invocation) {
  if (!invocation.has("--input") || !invocation.has("--output"))
    fail(ErrorKind::invalid, "--input and --output are required, in dollars for a million tokens");
  JsonObject wanted;
  for (const char* field : {"input", "output", "cache_read", "cache_write"}) {
    const auto option = server::flag_for(field);
    if (const auto text = invocation.find(option))
      wanted[field] = parse_dollars(option, *text, "dollars for a million tokens");
  }
  print_result(invocation, co_await call("PUT", invocation.path_of("prices", "MODEL"), wanted));
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("prices", "MODEL")));
  co_return 0;
}

constexpr std::array rate_names{"cpu_hour", "ram_gib_hour", "disk_gib_month", "egress_gib"};

Task<int> rates(const Invocation& invocation) {
  JsonObject wanted;
  for (const char* name : rate_names) {
    const auto option = server::flag_for(name);
    if (const auto text = invocation.find(option)) wanted[name] = parse_dollars(option, *text, "dollars");
  }
  const auto reply = co_await (wanted.empty() ? call("GET", "/rates") : call("PATCH", "/rates", wanted));
  std::vector<Row> rows;
  rows.reserve(rate_names.size());
  for (const char* name : rate_names) rows.push_back({name, fmt::format("${:g}", from_json<double>(reply.at(name)))});
  invocation.wants_json() ? print(json_text(reply)) : print_table(rows);
  co_return 0;
}

}  // namespace

double parse_dollars(const std::string& option, std::string_view text, std::string_view what) {
  const auto digits = text.substr(text.starts_with('$') ? 1 : 0);
  double dollars = -1;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), dollars);
  if (error == std::errc() && end == digits.end() && std::isfinite(dollars) && dollars >= 0) return dollars;
  fail(ErrorKind::invalid, "{} takes {}, like 2.50, not '{}'", option, what, printable(text, 40));
}

void add_price_commands(std::vector<Command>& commands) {
  const Option model{"MODEL", "The provider's id for it, as `roost usage` shows it"};
  commands.push_back({"price", "What models and machines cost, in US dollars"});
  commands.push_back({"price ls", "List prices, in US dollars for a million tokens", {}, list});
  commands.push_back({"price set",
                      "Set a model's price, in US dollars for a million tokens",
                      {model,
                       {"--input USD", "For input that is not cached"},
                       {"--output USD", "For output"},
                       {"--cache-read USD", "For input that is read from the cache"},
                       {"--cache-write USD", "For input that is written to the cache"}},
                      set});
  commands.push_back({"price rm", "Remove a price that was set here", {model}, remove});
  commands.push_back({"price rates",
                      "Show or set what machines, disks and traffic cost",
                      {{"--cpu-hour USD", "For each CPU of a running machine"},
                       {"--ram-gib-hour USD", "For the RAM of a machine that is awake"},
                       {"--disk-gib-month USD", "For all that is stored"},
                       {"--egress-gib USD", "For what is sent through the gateway"}},
                      rates});
}

}  // namespace roost::cli
