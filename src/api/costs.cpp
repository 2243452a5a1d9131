#include "api/team_routes.hpp"

namespace roost::api {
namespace {

using usage::Rates;

/// What is left out stays as it is.
struct RateChange {
  std::optional<double> cpu_hour;
  std::optional<double> ram_gib_hour;
  std::optional<double> disk_gib_month;
  std::optional<double> egress_gib;
};
BOOST_DESCRIBE_STRUCT(RateChange, (), (cpu_hour, ram_gib_hour, disk_gib_month, egress_gib))

std::optional<usage::Day> day_in(const Call& call, const char* name) {
  const auto date = call.query(name);
  if (!date) return std::nullopt;
  try {
    const auto time = parse_time(*date + "T00:00:00.000Z");
    if (to_string(time).starts_with(*date)) return usage::day_of(time);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): told below
  }
  fail(ErrorKind::invalid, "{} must be a date like 2030-01-31, not '{}'", name, printable(*date, 40));
}

usage::CostQuery query_of(const Call& call) {
  usage::CostQuery query{.by = parse_enum<usage::Grouping>(call.query("by").value_or("user"))};
  if (call.caller.is_service) {
    query.service = call.caller.user;
  } else if (call.query("user") != "all") {
    query.user = call.subject();
  } else if (call.caller.role != identity::Role::administrator) {
    query.user = call.caller.user;
  }
  if (const auto session = call.query("session")) query.session = SessionId::parse(*session);
  query.last = day_in(call, "until").value_or(query.last);
  query.first = day_in(call, "since").value_or(query.last - 29);
  return query;
}

}  // namespace

void add_cost_routes(Router& router, const Team& team) {
  auto& resources = team.services.resources;

  router.add("GET", "/costs", "Give what models, machines, disks and traffic have cost, and what sleep has saved")
      .for_services()
      .query("by", "A row for each user, which is the default, session or day.")
      .query("user", "An id, or `all` for everyone whom the caller may see. A service sees its end users.")
      .query("session", "Only this session's.")
      .query("since", "The first day, in UTC, like 2030-01-31. By default there are 30.")
      .query("until", "The last day; today by default.")
      .query("format", "csv, for a spreadsheet.")
      .gives("application/json", schema_of<usage::CostReport>())
      .gives("text/csv")
      .handle([&](Call& call) -> Task<http::Response> {
        const auto format = call.query("format").value_or("json");
        if (format != "json" && format != "csv") fail(ErrorKind::invalid, "format must be json or csv");
        const auto report =
            co_await team.metering.report(call.caller.is_service ? UserId() : call.caller.user, query_of(call));
        if (format == "json") co_return http::json_response(to_json(report));
        http::Response response{.body = usage::to_csv(report)};
        response.headers.add("Content-Type", "text/csv; charset=utf-8");
        response.headers.add("Content-Disposition", R"(attachment; filename="roost-usage.csv")");
        co_return response;
      });

  router.add("GET", "/rates", "Give what machines, disks and traffic cost, in US dollars")
      .for_services()
      .reply([&](Call& /*call*/) -> Task<Rates> { co_return resources.rates(); });

  router.add("PATCH", "/rates", "Change those that are given, for use from now on")
      .for_administrators(Route::Recording::by_handler)
      .takes<RateChange>()
      .reply([&](Call& call) -> Task<Rates> {
        const auto change = co_await call.body<RateChange>();
        co_await team.metering.flush();
        const auto old = resources.rates();
        const Rates rates{change.cpu_hour.value_or(old.cpu_hour), change.ram_gib_hour.value_or(old.ram_gib_hour),
                          change.disk_gib_month.value_or(old.disk_gib_month),
                          change.egress_gib.value_or(old.egress_gib)};
        co_await resources.set_rates(call.caller.user, rates);
        co_return rates;
      });
}

}  // namespace roost::api
