#pragma once

#include "governance/metering.hpp"

namespace roost::governance {

/// Holds machines to their owners' budgets: one that has no room does not wake, and one whose owner runs out of money
/// or disk is paused. Calls to models are held by the ledger.
class Quotas {
 public:
  /// `grace` is how long a machine may stay awake for a call to a model that is under way, or waits.
  Quotas(const Services& services, Metering& metering, Duration grace)
      : services_(services), metering_(metering), grace_(grace) {}

  void add_to(machine::Hooks& hooks);

  /// Until it is cancelled.
  Task<> run();

  /// Throws `busy` if the user may store no more.
  Task<> require_disk(UserId user);

  Task<usage::BudgetStatus> status(UserId user);

 private:
  struct Shortfall {
    usage::Limit limit;
    usage::Amount used = 0;
    usage::Amount more = 0;
  };

  std::vector<std::shared_ptr<machine::Machine>> awake_machines(const UserId& user) const;
  usage::Amount used(const UserId& user, usage::Limit limit) const;
  std::optional<Shortfall> shortfall(const UserId& user, usage::Limit limit, usage::Amount more) const;

  /// In money or disk, which stops all of a user's machines.
  std::optional<Shortfall> exhaustion(const UserId& user) const;
  std::optional<Shortfall> obstacle_to(const machine::Machine& machine) const;
  Task<> refuse(UserId user, Shortfall lack);
  Task<> make_way(const machine::Machine& machine);
  Task<> review(UserId user);
  Task<> pause(std::shared_ptr<machine::Machine> machine);

  const Services& services_;
  Metering& metering_;
  Duration grace_;
  std::set<MachineId> pausing_;
  Scope pauses_;
};

}  // namespace roost::governance
