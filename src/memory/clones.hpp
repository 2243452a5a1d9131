#pragma once

#include "base/turns.hpp"
#include "machine/machines.hpp"
#include "memory/seed.hpp"
#include "memory/transport.hpp"
#include "memory/vaults.hpp"

namespace roost::memory {

Folders folders_of(const machine::Spec& spec);

/// The clones at /memory: making their disks, keeping them in step, and seeing that none goes with work that is not
/// saved.
class Clones {
 public:
  Clones(store::Database& database, Vaults& vaults, SessionHooks sessions)
      : database_(database), vaults_(vaults), sessions_(std::move(sessions)) {}

  void add_to(machine::Hooks& hooks);
  static void provision(wire::Provision& provision);

  /// Commits and pushes what a running machine has left, if it has written anything. It never throws an Error, nor
  /// wakes the machine or keeps it awake. Returns whether all is saved or kept.
  Task<bool> save(std::shared_ptr<machine::Machine> machine);

  /// Has a running machine take in what others have written, if they have. The same holds.
  Task<> catch_up(std::shared_ptr<machine::Machine> machine);

  /// The same, with nobody waiting for it.
  void begin_catch_up(std::shared_ptr<machine::Machine> machine);

  /// Saves what a machine in any state has left, and wakes it for that if it must. False if it could not.
  Task<bool> rescue(std::shared_ptr<machine::Machine> machine);

  /// A stale disk is never used again. discard_stale() finishes what a crash interrupted.
  static void mark_stale(store::Transaction& sql, const MachineId& machine);
  Task<> discard_stale(const machine::Machines& machines);

  // For a request from a machine. Its requests take turns, so that it cannot have the host run git a thousand times
  // over.
  Task<std::shared_ptr<void>> take_turn(const MachineId& machine) { return requests_.lock(machine.str()); }
  Peer peer_for(const machine::Record& machine);
  std::vector<std::string> refused_paths(const MachineId& machine) const;

  Task<> close() { return background_.close(); }

  /// A clone's row.
  struct State {
    std::string has;             ///< The vault's tip when it last took that in.
    std::optional<BootId> boot;  ///< In that boot, all was saved when its disk had had so many writes.
    std::int64_t writes = 0;
    std::int64_t saved_generation = -1;  ///< The machine went to rest in that one, with all saved.

    BOOST_DESCRIBE_CLASS(State, (), (has, boot, writes, saved_generation), (), ())
  };

 private:
  struct Live {
    Mutex turn;
    std::optional<Oid> taken;
    std::optional<Reception> refusal;
    std::string failure;
  };

  std::shared_ptr<Live> live(const MachineId& machine);
  Task<std::optional<State>> load(MachineId machine);
  Task<> store(MachineId machine, State state);
  Task<> tell(MachineId machine, std::string type, Json fields);

  Task<bool> prepare(machine::Record record, bool has_disk, fs::path fresh);
  Task<bool> is_saved_at_rest(machine::Record record);
  Task<bool> adopt(machine::Record record, machine::Checkpoint checkpoint);
  Task<> seed(const machine::Record& record, const fs::path& disk);
  Task<bool> save_until_still(std::shared_ptr<machine::Machine> machine, int passes);
  Task<bool> save_once(const machine::Record& record, const machine::Access& link, State& state);
  Task<bool> is_behind(const machine::Record& record, const State& state);
  Task<> note_rest(machine::Record record, machine::Guest& guest);
  Task<> take_disk(machine::Record record, fs::path disk, bool is_saved, std::string reason);
  Task<> before_removal(std::shared_ptr<machine::Machine> machine);
  Task<> hear(MachineId machine, Reception reception);

  store::Database& database_;
  Vaults& vaults_;
  SessionHooks sessions_;
  std::map<MachineId, std::shared_ptr<Live>> live_;
  Turns requests_;
  Scope background_;
};

}  // namespace roost::memory
