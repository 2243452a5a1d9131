#pragma once

#include <deque>

#include "machine/backends.hpp"
#include "machine/hooks.hpp"
#include "machine/launcher.hpp"

namespace roost::machine {

/// New machines that were started ahead, like the last ones that were asked for. A spare has an id, a folder and a
/// blank disk, but no row and no owner. A new record takes its id, so nothing has to be moved or renamed.
class Spares {
 public:
  struct Parts {
    fs::path folder;
    const Backends& backends;
    const Launcher& launcher;
    const Capacity& capacity;
    const Hooks& hooks;
  };

  Spares(Parts parts, int wanted) : parts_(std::move(parts)), wanted_(wanted) {}

  /// Removes those that a killed server left. `is_machine` tells of an id that has a row by now.
  Task<> remove_leftovers(std::function<bool(const MachineId&)> is_machine);

  /// Keeps them made, until it is cancelled, and then removes them.
  Task<> run();

  // A `machine` here has its volumes resolved.

  /// The next spare is to be like it.
  void expect_more_like(const Record& machine);

  /// Holds off making one for a moment, so that it does not slow a machine that someone waits for.
  void make_way() { quiet_at_ = std::max(quiet_at_, Clock::now() + 1500ms); }

  /// The id of a spare that fits, which is then kept for that id for a while.
  std::optional<MachineId> promise(const Record& machine);

  /// Before a machine's first start: its spare, whose boot it then has; or else nothing, and its folder is clear.
  Task<std::shared_ptr<Guest>> take(Record& machine);

  int ready() const;

 private:
  struct Spare {
    Record record;
    std::string provision;
    std::shared_ptr<Guest> guest;
    std::optional<Clock::time_point> promised_until;
  };

  Files files_of(const MachineId& id) const { return {parts_.folder / id.str()}; }
  Task<> keep_up();
  bool has_room_for(const Record& one, std::size_t count) const;
  bool is_wanted(const Spare& spare) const;
  std::optional<Record> missing() const;
  Task<> make(Record record);
  Task<> discard_if(std::function<bool(const Spare&)> test);
  Task<> discard(Spare spare);
  Task<> remove(Files files, std::string backend) const;

  Parts parts_;
  int wanted_;
  std::deque<Record> patterns_;
  std::vector<Spare> spares_;
  Mutex discarding_;
  Clock::time_point quiet_at_;
};

}  // namespace roost::machine
