#pragma once

#include "machine/capacity.hpp"

namespace roost::machine {

/// Decides, a few times a second, which machines should pause, stop or go.
class Housekeeper {
 public:
  Housekeeper(MachineMap& machines, Capacity& capacity, const Policy& policy)
      : machines_(machines), capacity_(capacity), policy_(policy) {}

  /// Until it is cancelled.
  Task<> run();

 private:
  /// A machine has one chore at a time.
  struct Chores {
    bool under_way = false;
    Clock::time_point next;
  };

  Task<> keep_looking();
  void look_over();
  std::optional<Task<>> chore_for(Machine& machine, bool disk_is_short, bool is_due);
  Task<> pause_if_idle(Machine& machine);
  Task<> perform(std::shared_ptr<Machine> machine, Task<> chore);

  MachineMap& machines_;
  Capacity& capacity_;
  const Policy& policy_;
  std::map<MachineId, Chores> chores_;
  Scope tasks_;
};

}  // namespace roost::machine
