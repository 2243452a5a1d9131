#pragma once

#include "machine/machine.hpp"

namespace roost::machine {

/// Decides, a few times a second, which machines should pause, stop, be archived or go. Each time it looks at all that
/// are awake, and at only so many of the others, in turn.
class Housekeeper {
 public:
  /// `forget` takes a machine that is removed out of `machines`.
  Housekeeper(const MachineMap& machines, const Hosts& hosts, const Policy& policy,
              std::function<void(const Machine&)> forget)
      : machines_(machines), hosts_(hosts), policy_(policy), forget_(std::move(forget)) {}

  /// Until it is cancelled.
  Task<> run();

 private:
  Task<> keep_looking();
  void look_at(Host& host);
  void look_at_next_sleepers();
  std::optional<Task<>> chore_for_awake(Machine& machine, bool disk_is_short);
  std::optional<Task<>> chore_for_sleeper(Machine& machine);
  bool has_expired(const Machine& machine) const;
  bool is_due(const Machine& machine) const;
  void begin(const std::shared_ptr<Machine>& machine, std::optional<Task<>> chore);
  Task<> pause_if_idle(Machine& machine);
  Task<> with_store(Task<> chore, MachineId machine);
  Task<> perform(std::shared_ptr<Machine> machine, Task<> chore);

  const MachineMap& machines_;
  const Hosts& hosts_;
  const Policy& policy_;
  std::function<void(const Machine&)> forget_;
  MachineId last_seen_;
  std::set<MachineId> under_way_;  ///< A machine has one chore at a time.
  std::map<MachineId, Clock::time_point> resting_until_;
  int storing_ = 0;
  Scope tasks_;
};

}  // namespace roost::machine
