#pragma once

#include "approval/approvals.hpp"
#include "usage/budget.hpp"

namespace roost::usage {

/// A warning, or with an approval, a hold.
struct Alarm {
  Limit limit = Limit::daily;
  std::string text;
  std::optional<ApprovalId> approval;
};
BOOST_DESCRIBE_STRUCT(Alarm, (), (limit, text, approval))

struct BudgetStatus {
  Budget budget;
  bool is_default = false;
  Budget allowed;  ///< With what approvals have added for now.
  Budget used;
  std::vector<Alarm> holds;
};
BOOST_DESCRIBE_STRUCT(BudgetStatus, (), (budget, is_default, allowed, used, holds))

/// Each user's limits, what they have spent, and the warnings and approvals that follow. All of it is in RAM beside its
/// rows, so to ask costs nothing. An approval goes to the budget's keeper: an end user's service, or else the
/// administrator who set it.
class Budgets final : public Ledger::Gate {
 public:
  /// Hears of a warning, in the transaction that records it.
  using Observer = std::function<void(store::Transaction&, const UserId& user, const UserId& keeper, const Alarm&)>;

  Budgets(store::Database& database, approval::Approvals& approvals, Ledger& ledger, Observer on_warning);

  Task<> open();

  /// The installation's is the default. With nothing, the user has that again. It ends their holds and what approvals
  /// have added.
  Task<> set(UserId actor, UserId user, std::optional<Budget> budget);

  /// Of `used`, it knows only the money.
  BudgetStatus status(const UserId& user) const;

  bool has_budget(const UserId& user) const { return budget_of(user) != nullptr; }

  /// Nothing if there is no limit.
  std::optional<Amount> allowed(const UserId& user, Limit limit) const;
  Amount spent(const UserId& user, Limit period) const;

  /// From 80% on, once in a period.
  Task<> warn_if_near(UserId user, Limit limit, Amount used);

  /// For one who has `used` so much, and may not have `more`. It asks, unless that is open or was lately denied.
  Task<Alarm> hold(UserId user, Limit limit, Amount used, Amount more);

  /// Withdraws the question if what it asked for now fits.
  Task<> release_if_room(UserId user, Limit limit, Amount used);

  /// Those who are held, and those with a limit on money who have spent since the last call.
  std::set<UserId> take_users_to_review();

  /// The warnings and holds that the session has not yet been given.
  std::vector<Alarm> take_news(const UserId& user, const SessionId& session);

  /// Ends once anything but an amount changes, or might have.
  Task<> until_changed() { return changed_.wait(); }

  /// For a user who is being removed. The questions about them go too, whoever was asked.
  void forget(store::Transaction& sql, const UserId& user);

  bool limits_money(const UserId& owner) const override;
  void add_cost(const UserId& owner, Billionths cost) override;
  Task<> admit(Payer payer) override;

  /// How things stand with one limit of one user's.
  struct Mark {
    std::string warning;
    Time warned_until;
    Amount ceiling = 0;  ///< From a yes.
    Time ceiling_until;

    std::optional<ApprovalId> approval;
    std::optional<UserId> keeper;
    std::string reason;
    Amount more = 0;
    Amount offer = 0;
    Time asked_at;
    std::optional<Time> denied_until;

    bool holds() const { return approval && denied_until.value_or(Time::max()) > now(); }
    BOOST_DESCRIBE_CLASS(Mark, (),
                         (warning, warned_until, ceiling, ceiling_until, approval, keeper, reason, more, offer,
                          asked_at, denied_until),
                         (), ())
  };

 private:
  struct Spending {
    Day day = 0;
    Billionths that_day = 0;
    Billionths that_month = 0;
  };

  const Budget* budget_of(const UserId& user) const;
  const Mark& mark_of(const UserId& user, Limit limit) const;
  void save(store::Transaction& sql, const UserId& user, Limit limit, const Mark& mark);
  void withdraw(store::Transaction& sql, const Mark& mark);
  void clear_marks(store::Transaction& sql, const UserId& user);
  void hear(store::Transaction& sql, const approval::Approval& approval);

  store::Database& database_;
  approval::Approvals& approvals_;
  Observer on_warning_;
  std::map<UserId, Budget> budgets_;
  std::map<UserId, Spending> spending_;
  std::set<UserId> spenders_;
  std::map<std::pair<UserId, Limit>, Mark> marks_;
  std::map<std::pair<UserId, Limit>, std::set<std::pair<SessionId, std::string>>> told_;
  Condition changed_;
};

}  // namespace roost::usage
