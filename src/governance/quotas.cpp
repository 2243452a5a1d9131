#include "governance/quotas.hpp"

#include "base/log.hpp"

namespace roost::governance {

using machine::Machine;
using usage::Amount;
using usage::Limit;

void Quotas::add_to(machine::Hooks& hooks) {
  hooks.may_wake = [this](const Machine& machine) { return !obstacle_to(machine); };
  hooks.make_way = std::bind_front(&Quotas::make_way, this);
  hooks.before_storing = std::bind_front(&Quotas::require_disk, this);
}

std::vector<std::shared_ptr<Machine>> Quotas::awake_machines(const UserId& user) const {
  std::vector<std::shared_ptr<Machine>> awake;
  for (const auto* host : services_.machines.hosts().all()) {
    for (const auto& [id, machine] : host->capacity().awake()) {
      if (machine->record().owner == user) awake.push_back(machine);
    }
  }
  return awake;
}

Amount Quotas::used(const UserId& user, Limit limit) const {
  if (is_money(limit)) return services_.budgets.spent(user, limit);
  if (limit == Limit::disk) return metering_.disk_of(user).count;
  Amount total = 0;
  for (const auto& machine : awake_machines(user)) total += limit == Limit::ram ? machine->record().spec.ram.count : 1;
  return total;
}

std::optional<Quotas::Shortfall> Quotas::shortfall(const UserId& user, Limit limit, Amount more) const {
  const auto most = services_.budgets.allowed(user, limit);
  if (!most) return std::nullopt;
  const auto amount = used(user, limit);
  return amount + more > *most ? std::optional(Shortfall{limit, amount, more}) : std::nullopt;
}

std::optional<Quotas::Shortfall> Quotas::exhaustion(const UserId& user) const {
  for (const auto limit : {Limit::monthly, Limit::daily, Limit::disk}) {
    if (const auto lack = shortfall(user, limit, 1)) return lack;
  }
  return std::nullopt;
}

std::optional<Quotas::Shortfall> Quotas::obstacle_to(const Machine& machine) const {
  const auto& record = machine.record();
  // A frozen container is counted already.
  if (const auto lack = exhaustion(record.owner); lack || machine.takes_ram()) return lack;
  const auto lack = shortfall(record.owner, Limit::machines, 1);
  return lack ? lack : shortfall(record.owner, Limit::ram, record.spec.ram.count);
}

Task<> Quotas::refuse(UserId user, Shortfall lack) {
  throw Error(ErrorKind::busy, (co_await services_.budgets.hold(user, lack.limit, lack.used, lack.more)).text);
}

Task<> Quotas::make_way(const Machine& machine) {
  const auto owner = machine.record().owner;
  if (services_.budgets.allowed(owner, Limit::disk)) co_await metering_.measure_stores(owner, 1s);
  const auto lack = obstacle_to(machine);
  if (!lack) co_return;
  auto idle = awake_machines(owner);
  std::erase_if(idle, [](const auto& one) { return !one->is_idle(); });
  if (idle.empty() || (lack->limit != Limit::machines && lack->limit != Limit::ram)) co_await refuse(owner, *lack);
  const auto idlest = std::ranges::min(idle, {}, &Machine::last_used);
  co_await idlest->sleep(machine::SleepCause::quota);
}

Task<> Quotas::require_disk(UserId user) {
  if (!services_.budgets.allowed(user, Limit::disk)) co_return;
  co_await metering_.measure_stores(user, 0s);
  co_await services_.budgets.warn_if_near(user, Limit::disk, used(user, Limit::disk));
  if (const auto lack = shortfall(user, Limit::disk, 1)) co_await refuse(user, *lack);
}

Task<usage::BudgetStatus> Quotas::status(UserId user) {
  co_await metering_.measure_stores(user, 1s);
  co_await services_.ledger.flush();
  auto status = services_.budgets.status(user);
  for (const auto limit : usage::all_limits) status.used.set(limit, used(user, limit));
  co_return status;
}

Task<> Quotas::review(UserId user) {
  auto& budgets = services_.budgets;
  if (budgets.allowed(user, Limit::disk)) co_await metering_.measure_stores(user, 5s);
  for (const auto limit : usage::all_limits) {
    if (!budgets.allowed(user, limit)) continue;
    co_await budgets.warn_if_near(user, limit, used(user, limit));
    co_await budgets.release_if_room(user, limit, used(user, limit));
  }
  const auto lack = exhaustion(user);
  if (!lack) co_return;
  bool has_work = false;
  for (const auto& machine : awake_machines(user)) {
    if (machine->record().state != machine::State::running) continue;
    has_work = has_work || !machine->is_idle();
    if (pausing_.insert(machine->record().id).second) pauses_.spawn(pause(machine));
  }
  if (has_work) co_await budgets.hold(user, lack->limit, lack->used, lack->more);
}

Task<> Quotas::pause(std::shared_ptr<Machine> machine) {
  const auto record = machine->record();
  // A pause would cut off a reply that is paid for, and a request that a prompt yes lets through.
  const auto deadline = Clock::now() + grace_;
  while (services_.ledger.is_calling(record.id) && exhaustion(record.owner) && Clock::now() < deadline)
    co_await sleep_for(100ms);
  try {
    if (exhaustion(record.owner)) co_await machine->sleep(machine::SleepCause::budget);
  } catch (const Error& error) {
    log::warn("machine {}: {}", record.id, error.what());
  }
  pausing_.erase(record.id);
}

Task<> Quotas::run() {
  const auto keep_reviewing = [this]() -> Task<> {
    for (bool is_failing = false;; co_await sleep_for(500ms)) {
      auto users = services_.budgets.take_users_to_review();
      for (const auto& id : metering_.running()) {
        const auto found = services_.machines.all().find(id);
        if (found != services_.machines.all().end()) users.insert(found->second->record().owner);
      }
      const bool was_failing = std::exchange(is_failing, false);
      for (const auto& user : users) {
        try {
          if (services_.budgets.has_budget(user)) co_await review(user);
        } catch (const Error& error) {
          if (!std::exchange(is_failing, true) && !was_failing) log::warn("the budget of {}: {}", user, error.what());
        }
      }
    }
  };
  co_await finally(keep_reviewing(), pauses_.close());
}

}  // namespace roost::governance
