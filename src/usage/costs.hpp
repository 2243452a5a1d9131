#pragma once

// Reports of what was used, and what it cost.

#include "usage/resources.hpp"

namespace roost::usage {

/// Money is in US dollars.
struct Costs : Tokens {
  double cost = 0;  ///< The sum of the next two.
  double model_cost = 0;
  double resource_cost = 0;
  double saved = 0;  ///< What the machines would have cost on top, had they never slept.
  std::int64_t calls = 0;
  std::int64_t unpriced_calls = 0;
  double running_seconds = 0;
  double asleep_seconds = 0;
  double cpu_seconds = 0;
  double ram_gib_hours = 0;
  double disk_gib_hours = 0;
  std::int64_t sent = 0;  ///< In bytes, as the next.
  std::int64_t received = 0;

  bool is_active() const { return calls > 0 || running_seconds > 0; }
  Costs& operator+=(const Costs& more);
};
BOOST_DESCRIBE_STRUCT(Costs, (Tokens),
                      (cost, model_cost, resource_cost, saved, calls, unpriced_calls, running_seconds, asleep_seconds,
                       cpu_seconds, ram_gib_hours, disk_gib_hours, sent, received))

/// What a row is about. It has those that its grouping gives.
struct CostKey {
  std::optional<std::string> day;
  std::optional<UserId> user;
  std::optional<std::string> name;  ///< For an end user, their outside id.
  std::optional<SessionId> session;
  std::optional<std::string> title;  ///< Only of the asker's own.
};
BOOST_DESCRIBE_STRUCT(CostKey, (), (day, user, name, session, title))

struct CostRow : CostKey, Costs {};
BOOST_DESCRIBE_STRUCT(CostRow, (CostKey, Costs), ())

struct CostReport : store::Page<CostRow> {
  std::string since;  ///< The first day, and the last.
  std::string until;
  Costs total;
  std::int64_t active_users = 0;  ///< Those who ran a machine or called a model.
  double cost_per_active_user = 0;
};
BOOST_DESCRIBE_STRUCT(CostReport, (store::Page<CostRow>), (since, until, total, active_users, cost_per_active_user))

BOOST_DEFINE_ENUM_CLASS(Grouping, user, session, day)

/// With neither `user` nor `service`, it is about everyone.
struct CostQuery {
  std::optional<UserId> user;
  std::optional<UserId> service;  ///< That user's end users.
  std::optional<SessionId> session;
  Grouping by = Grouping::user;
  Day first = 0;
  Day last = day_of(now());
};

/// Days in their order, and other rows from the dearest. It has no titles.
CostReport report_costs(store::Transaction& sql, const CostQuery& query);

std::string to_csv(const CostReport& report);

}  // namespace roost::usage
