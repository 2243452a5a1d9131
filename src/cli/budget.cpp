#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "usage/budgets.hpp"

namespace roost::cli {
namespace {

using usage::Limit;

Task<std::string> path_of(const Invocation& invocation) {
  if (invocation.has("--default") == invocation.has("NAME"))
    fail(ErrorKind::invalid, "name a user, which can be `me`, or give --default");
  if (invocation.has("--default")) co_return "/default-budget";
  co_return fmt::format("/users/{}/budget", http::escape(co_await find_user(invocation.get("NAME"))));
}

/// The default has only its limits.
usage::BudgetStatus status_in(const Json& reply) {
  return reply.as_object().contains("budget") ? from_json<usage::BudgetStatus>(reply)
                                              : usage::BudgetStatus{from_json<usage::Budget>(reply)};
}

void print_status(const Invocation& invocation, const Json& reply) {
  if (invocation.wants_json()) return print(json_text(reply));
  const auto status = status_in(reply);
  std::vector<Row> rows{{"LIMIT", "IS", "USED", ""}};
  for (const auto limit : usage::all_limits) {
    const auto shown = [&](const usage::Budget& budget, const char* otherwise) {
      const auto amount = budget.of(limit);
      return amount ? describe(limit, *amount) : otherwise;
    };
    const bool is_raised = status.allowed.of(limit) > status.budget.of(limit);
    rows.push_back({to_string(limit), shown(status.budget, "none"), shown(status.used, ""),
                    is_raised ? "for now, " + shown(status.allowed, "") + " is approved" : ""});
  }
  print_table(rows);
  for (const auto& hold : status.holds) say("roost: " + printable(hold.text));
}

Task<int> show(const Invocation& invocation) {
  std::string path = "/budget";
  if (invocation.has("NAME") || invocation.has("--default")) path = co_await path_of(invocation);
  print_status(invocation, co_await call("GET", path));
  co_return 0;
}

Task<int> set(const Invocation& invocation) {
  JsonObject changes;
  for (const auto limit : usage::all_limits) {
    const auto option = "--" + to_string(limit);
    const auto text = invocation.find(option);
    if (!text) continue;
    changes[to_string(limit)] = text == "none"             ? Json()
                                : is_money(limit)          ? Json(parse_dollars(option, *text, "dollars"))
                                : limit == Limit::machines ? Json(invocation.count(option).value())
                                                           : to_json(*text);
  }
  if (changes.empty()) fail(ErrorKind::invalid, "give --daily, --monthly, --machines, --ram or --disk");
  const auto path = co_await path_of(invocation);
  auto budget = to_json(status_in(co_await call("GET", path)).budget).as_object();
  for (const auto& change : changes) budget[change.key()] = change.value();
  print_status(invocation, co_await call("PUT", path, budget));
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  const auto path = co_await path_of(invocation);
  print_status(invocation, co_await (invocation.has("--default") ? call("PUT", path) : call("DELETE", path)));
  co_return 0;
}

}  // namespace

void add_budget_commands(std::vector<Command>& commands) {
  const Option name{"[NAME]", "A user, or `me`"};
  const Option usual{"--default", "That of each user who has none of their own"};
  commands.push_back({"budget", "Limits on what a user may spend and hold"});
  commands.push_back({"budget show", "Show your limits or a user's, and what is used of each", {name, usual}, show});
  commands.push_back({"budget set",
                      "Change the limits that are given; `none` lifts one",
                      {name,
                       usual,
                       {"--daily USD", "For models and machines together, in a day of UTC"},
                       {"--monthly USD", "The same, in a month"},
                       {"--machines N", "How many may be awake at once"},
                       {"--ram SIZE", "Of those"},
                       {"--disk SIZE", "Of all that they store"}},
                      set});
  commands.push_back({"budget rm", "Give a user the default again, or lift that", {name, usual}, remove});
}

}  // namespace roost::cli
