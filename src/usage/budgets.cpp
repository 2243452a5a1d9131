#include "usage/budgets.hpp"

#include "identity/audit.hpp"
#include "identity/users.hpp"

namespace roost::usage {
namespace {

using approval::budget_question;
using identity::installation;
using store::Transaction;
using Mark = Budgets::Mark;

Day first_of_month(Day day) {
  using namespace std::chrono;
  const year_month_day date(floor<days>(start_of(day)));
  return day_of(sys_days(date.year() / date.month() / 1));
}

Mark load(Transaction& sql, const UserId& user, Limit limit) {
  const auto row = sql.query_one("SELECT mark FROM budget_marks WHERE owner_id = ? AND name = ?", user, limit);
  return row ? row->get<Mark>(0) : Mark();
}

/// If whoever set it is no administrator any more, the first who is takes over.
UserId keeper_of(Transaction& sql, const identity::User& user) {
  if (user.service) return *user.service;
  const auto setter = sql.query_one("SELECT set_by FROM budgets WHERE owner_id IN (?, ?) ORDER BY owner_id = ? LIMIT 1",
                                    user.id, installation(), installation());
  return sql
      .query_one("SELECT id FROM users WHERE role = ? AND is_leaving = 0 ORDER BY id = ? DESC, created_at LIMIT 1",
                 identity::Role::administrator, setter ? setter->get<std::string>(0) : "")
      .value()
      .get<UserId>(0);
}

Alarm alarm_of(Limit limit, const Mark& mark) {
  const auto outlook = mark.denied_until ? "and more was denied, so work is held until there is room again"
                                         : fmt::format("so work is held until {} is approved", mark.approval.value());
  return {limit, fmt::format("{}, {}", mark.reason, outlook), mark.approval};
}

std::string period_of(Limit limit) {
  return limit == Limit::daily ? "today" : limit == Limit::monthly ? "this month" : "for a day";
}

}  // namespace

Budgets::Budgets(store::Database& database, approval::Approvals& approvals, Ledger& ledger, Observer on_warning)
    : database_(database), approvals_(approvals), on_warning_(std::move(on_warning)) {
  ledger.guard_with(*this);
  approvals_.observe(std::bind_front(&Budgets::hear, this));
}

Task<> Budgets::open() {
  const auto today = day_of(now());
  const auto month = first_of_month(today);
  const auto read = [&](std::string statement, auto... parameters) {
    return database_.read([=](Transaction& sql) { return sql.query(statement, parameters...); });
  };
  for (const auto& row : co_await read("SELECT owner_id, budget FROM budgets"))
    budgets_[row.get<UserId>(0)] = row.get<Budget>(1);
  for (const auto& row : co_await read("SELECT owner_id, name, mark FROM budget_marks"))
    marks_[{row.get<UserId>(0), row.get<Limit>(1)}] = row.get<Mark>(2);
  for (const auto& row : co_await read(
           "SELECT owner_id, time / 86400000, CAST(COALESCE(SUM(cost), 0) AS BIGINT) FROM users JOIN model_calls"
           " ON owner_id = users.id WHERE time >= ? GROUP BY 1, 2 UNION ALL"
           " SELECT owner_id, day, CAST(SUM(cost) AS BIGINT) FROM resource_use WHERE day >= ? GROUP BY 1, 2",
           start_of(month), month)) {
    auto& spending = spending_[row.get<UserId>(0)];
    spending.day = today;
    spending.that_month += row.get<Billionths>(2);
    if (row.get<Day>(1) == today) spending.that_day += row.get<Billionths>(2);
  }
}

// Limits and amounts

Task<> Budgets::set(UserId actor, UserId user, std::optional<Budget> budget) {
  if (budget) budget->validate();
  co_await database_.write([&](Transaction& sql) {
    if (user != installation()) identity::Users::get(sql, user);
    sql.execute("DELETE FROM budgets WHERE owner_id = ?", user);
    if (budget) sql.execute("INSERT INTO budgets (owner_id, budget, set_by) VALUES (?, ?, ?)", user, budget, actor);
    clear_marks(sql, user);
    if (user == installation()) {
      for (const auto& row :
           sql.query("SELECT DISTINCT owner_id FROM budget_marks WHERE owner_id NOT IN (SELECT owner_id FROM budgets)"))
        clear_marks(sql, row.get<UserId>(0));
    }
    const auto whose = user == installation() ? "the default" : "that of " + user.str();
    identity::AuditLog::append_act(sql, actor,
                                   {.type = "budget",
                                    .decision = budget ? "set" : "removed",
                                    .detail = budget ? whose + ": " + encode(budget) : whose});
    sql.after_commit([&] {
      budgets_.erase(user);
      if (budget) budgets_[user] = *budget;
      changed_.notify();
    });
  });
}

const Budget* Budgets::budget_of(const UserId& user) const {
  auto found = budgets_.find(user);
  if (found == budgets_.end()) found = budgets_.find(installation());
  return found != budgets_.end() ? &found->second : nullptr;
}

std::optional<Amount> Budgets::allowed(const UserId& user, Limit limit) const {
  const auto* budget = budget_of(user);
  const auto amount = budget != nullptr ? budget->of(limit) : std::nullopt;
  if (!amount) return std::nullopt;
  const auto& mark = mark_of(user, limit);
  return mark.ceiling_until > now() ? std::max(*amount, mark.ceiling) : *amount;
}

bool Budgets::limits_money(const UserId& owner) const {
  return allowed(owner, Limit::daily) || allowed(owner, Limit::monthly);
}

Amount Budgets::spent(const UserId& user, Limit period) const {
  const auto found = spending_.find(user);
  if (found == spending_.end()) return 0;
  const auto& [day, that_day, that_month] = found->second;
  if (end_of_period(period, start_of(day)) <= now()) return 0;
  return period == Limit::daily ? that_day : that_month;
}

void Budgets::add_cost(const UserId& owner, Billionths cost) {
  const Spending sum{day_of(now()), spent(owner, Limit::daily) + cost, spent(owner, Limit::monthly) + cost};
  spending_[owner] = sum;
  if (limits_money(owner)) spenders_.insert(owner);
}

BudgetStatus Budgets::status(const UserId& user) const {
  const auto* budget = budget_of(user);
  BudgetStatus status{budget != nullptr ? *budget : Budget(), !budgets_.contains(user)};
  for (const auto limit : all_limits) {
    if (const auto amount = allowed(user, limit)) status.allowed.set(limit, *amount);
    if (is_money(limit)) status.used.set(limit, spent(user, limit));
    if (const auto& mark = mark_of(user, limit); mark.holds()) status.holds.push_back(alarm_of(limit, mark));
  }
  return status;
}

Task<> Budgets::admit(Payer payer) {
  const auto& user = payer.owner;
  while (true) {
    std::optional<Limit> reached;
    for (const auto limit : {Limit::daily, Limit::monthly}) co_await warn_if_near(user, limit, spent(user, limit));
    for (const auto limit : {Limit::daily, Limit::monthly}) {
      if (const auto most = allowed(user, limit); most && spent(user, limit) >= *most) reached = limit;
    }
    if (!reached) co_return;
    // Nobody is asked for the sake of a chore.
    if (!payer.session && !payer.machine)
      fail(ErrorKind::busy, "{} is used up", name_of(*reached, allowed(user, *reached).value()));
    co_await hold(user, *reached, spent(user, *reached), 1);
    // A new day comes unannounced.
    co_await race(changed_.wait(), sleep_for(1s));
  }
}

// Warnings and holds

const Mark& Budgets::mark_of(const UserId& user, Limit limit) const {
  static const Mark none;
  const auto found = marks_.find({user, limit});
  return found != marks_.end() ? found->second : none;
}

void Budgets::save(Transaction& sql, const UserId& user, Limit limit, const Mark& mark) {
  sql.execute(
      "INSERT INTO budget_marks (owner_id, name, mark) VALUES (?, ?, ?)"
      " ON CONFLICT (owner_id, name) DO UPDATE SET mark = excluded.mark",
      user, limit, mark);
  sql.after_commit([this, user, limit, mark] {
    marks_[{user, limit}] = mark;
    changed_.notify();
  });
}

Task<> Budgets::warn_if_near(UserId user, Limit limit, Amount used) {
  const auto most = allowed(user, limit);
  if (!most || used < *most - *most / 5 || mark_of(user, limit).warned_until > now()) co_return;
  co_await database_.write([&](Transaction& sql) {
    auto mark = load(sql, user, limit);
    if (mark.warned_until > now()) return;
    const auto whose = identity::Users::get(sql, user);
    mark.warned_until = end_of_period(limit, now());
    mark.warning = fmt::format("{} has used {}, against {}; at the limit, work is held", whose.label(),
                               describe(limit, used), name_of(limit, *most));
    sql.after_commit([&] { told_.erase({user, limit}); });
    save(sql, user, limit, mark);
    on_warning_(sql, user, keeper_of(sql, whose), {limit, mark.warning});
  });
}

Task<Alarm> Budgets::hold(UserId user, Limit limit, Amount used, Amount more) {
  if (const auto& mark = mark_of(user, limit); mark.holds()) co_return alarm_of(limit, mark);
  const auto most = allowed(user, limit).value_or(0);
  const auto usual = budget_of(user) != nullptr ? budget_of(user)->of(limit).value_or(0) : 0;
  const auto ceiling = mark_of(user, limit).ceiling;
  co_await warn_if_near(user, limit, used);
  co_return co_await database_.write([&](Transaction& sql) {
    auto mark = load(sql, user, limit);
    if (mark.holds()) return alarm_of(limit, mark);
    if (mark.ceiling != ceiling) return Alarm{limit, "the limit has just been raised; try again"};
    const auto whose = identity::Users::get(sql, user);
    mark.approval = ApprovalId::generate();
    mark.keeper = keeper_of(sql, whose);
    mark.reason = name_of(limit, most) + " is reached";
    mark.more = more;
    mark.offer = offer_for(limit, usual, used, more);
    mark.asked_at = now();
    mark.denied_until.reset();
    save(sql, user, limit, mark);
    approvals_.pose(sql, *mark.keeper, *mark.approval,
                    {.kind = budget_question,
                     .subject = fmt::format("{} {}", user, to_string(limit)),
                     .text = fmt::format("{} has reached {}. Allow up to {} {}?", whose.label(), name_of(limit, most),
                                         describe(limit, mark.offer), period_of(limit))});
    return alarm_of(limit, mark);
  });
}

void Budgets::hear(Transaction& sql, const approval::Approval& approval) {
  using approval::Status;
  if (approval.kind != budget_question || approval.status == Status::open) return;
  const auto words = split(approval.subject, ' ');
  const auto user = UserId::parse(words.at(0));
  const auto limit = parse_enum<Limit>(words.at(1));
  auto mark = load(sql, user, limit);
  if (mark.approval != approval.id) return;
  if (approval.status == Status::denied) {
    mark.denied_until = now() + 24h;
  } else {
    mark.approval.reset();
  }
  if (approval.status == Status::approved) {
    mark.ceiling = mark.offer;
    mark.ceiling_until = end_of_period(limit, is_money(limit) ? mark.asked_at : now());
    if (is_money(limit)) mark.warned_until = {};
  }
  if (approval.status != Status::withdrawn) {
    const auto detail = fmt::format("up to {} {} for {}", describe(limit, mark.offer), period_of(limit), user);
    identity::AuditLog::append_act(sql, approval.owner,
                                   {.type = "budget", .decision = to_string(approval.status), .detail = detail});
  }
  save(sql, user, limit, mark);
}

void Budgets::withdraw(Transaction& sql, const Mark& mark) {
  if (mark.approval)
    approvals_.withdraw(sql, mark.keeper.value(), [&](const auto& one) { return one.id == mark.approval; });
}

Task<> Budgets::release_if_room(UserId user, Limit limit, Amount used) {
  const auto known = mark_of(user, limit);
  if (!known.approval || used + known.more > allowed(user, limit).value_or(used + known.more)) co_return;
  co_await database_.write([&](Transaction& sql) {
    withdraw(sql, known);
    auto mark = load(sql, user, limit);
    if (mark.approval != known.approval) return;
    mark.approval.reset();
    save(sql, user, limit, mark);
  });
}

void Budgets::clear_marks(Transaction& sql, const UserId& user) {
  for (const auto& row : sql.query("DELETE FROM budget_marks WHERE owner_id = ? RETURNING name, mark", user)) {
    withdraw(sql, row.get<Mark>(1));
    sql.after_commit([this, key = std::pair(user, row.get<Limit>(0))] {
      marks_.erase(key);
      told_.erase(key);
    });
  }
}

void Budgets::forget(Transaction& sql, const UserId& user) {
  clear_marks(sql, user);
  sql.execute("DELETE FROM approvals WHERE kind = ? AND subject LIKE ?", budget_question, user.str() + " %");
  sql.after_commit([this, user] {
    budgets_.erase(user);
    spending_.erase(user);
    spenders_.erase(user);
  });
}

std::set<UserId> Budgets::take_users_to_review() {
  auto users = std::exchange(spenders_, {});
  for (const auto& [key, mark] : marks_) {
    if (mark.approval) users.insert(key.first);
  }
  return users;
}

std::vector<Alarm> Budgets::take_news(const UserId& user, const SessionId& session) {
  std::vector<Alarm> news;
  for (const auto limit : all_limits) {
    const auto& mark = mark_of(user, limit);
    const auto offer = [&](Alarm alarm) {
      if (told_[{user, limit}].emplace(session, alarm.text).second) news.push_back(std::move(alarm));
    };
    // A session that wants a machine hears of those two quotas as it waits, and any other is not concerned.
    if (limit == Limit::machines || limit == Limit::ram) continue;
    if (mark.warned_until > now()) offer({limit, mark.warning});
    if (mark.holds()) offer(alarm_of(limit, mark));
  }
  return news;
}

}  // namespace roost::usage
