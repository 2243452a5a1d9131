#pragma once

#include "memory/clones.hpp"
#include "memory/rewriting.hpp"

namespace roost::memory {

struct Forgetting : Findings {
  bool is_done = false;
  std::int64_t epoch = 0;
  std::vector<MachineId> machines;       ///< Each is stopped, and loses its memory disk and its RAM.
  std::vector<std::string> kept;         ///< Files of refused work that hold it.
  std::vector<std::string> unreachable;  ///< Where it may still be, in words.
};
BOOST_DESCRIBE_STRUCT(Forgetting, (Findings), (is_done, epoch, machines, kept, unreachable))

/// Erasing from a vault and from all that was made of it. The text is in no log, row or file meanwhile.
class Forgetter {
 public:
  Forgetter(Vaults& vaults, Clones& clones, machine::Machines& machines)
      : vaults_(vaults), clones_(clones), machines_(machines) {}

  /// What would go, once running machines have saved their work.
  Task<Forgetting> preview(UserId owner, Target target);

  /// Once the new epoch is recorded, the next server finishes what a crash interrupts.
  Task<Forgetting> forget(UserId owner, Target target);

 private:
  using Machines = std::vector<std::shared_ptr<machine::Machine>>;

  Machines with_memory(const UserId& owner) const;
  Task<Forgetting> survey(const UserId& owner, const Target& target);
  Task<> erase(const UserId& owner, const Target& target, Forgetting& result);

  Vaults& vaults_;
  Clones& clones_;
  machine::Machines& machines_;
  Mutex turn_;
};

/// Begins an epoch whose history starts at that time, if there is any before it. Machines run on, and move their work
/// over at their next sync. Hold no lease. Returns whether it did.
Task<bool> drop_history(Vault& vault, Time before);

}  // namespace roost::memory
