#pragma once

#include <map>

#include "base/async.hpp"
#include "machine/spec.hpp"

namespace roost::machine {

class Host;
class Machine;

using MachineMap = std::map<MachineId, std::shared_ptr<Machine>>;

struct CapacityReport {
  Bytes ram_limit;
  Bytes ram_in_use;
  Bytes disk_free;
  Bytes disk_needed;
};
BOOST_DESCRIBE_STRUCT(CapacityReport, (), (ram_limit, ram_in_use, disk_free, disk_needed))

/// Whether the same call can work once the host has room again.
bool is_lack_of_room(const Error& error);

/// Shares out one host's RAM and disk. It looks only at the machines that are awake there, however many sleep.
///
/// A VMM whose sparse files cannot grow dies, so the disk must always have room for what every machine that is awake
/// may still write before it is paused: the rest of its RAM file and its cached writes. On top of that comes the
/// reserve for the database.
class Capacity {
 public:
  /// Work goes on only with this much to spare, or it would be paused again at once.
  static constexpr Bytes disk_margin = mebibytes(64);

  Capacity(const Host& host, const Policy& policy) : host_(host), policy_(policy) {}

  /// Call it when a machine may have come to take RAM here.
  void track(const std::shared_ptr<Machine>& machine);

  /// Those that do.
  const MachineMap& awake() const;

  /// Returns once `machine` may wake, after putting idle ones to sleep if that is what it takes.
  Task<> admit(const Machine& machine, Clock::time_point deadline);

  /// Whether admit() would not have to wait.
  bool could_admit(const Machine& machine) const;

  /// The share of its RAM that would be in use with that machine too.
  double load_with(const Machine& machine) const;

  /// Throws unless a machine like this could ever run, and the disk has room for it now.
  void require_room(const Spec& spec) const;

  /// Whether `count` more of that size could be awake, with no machine put to sleep for them.
  bool has_room_for(Bytes ram, int count) const;

  /// Throws `no_space` unless the disk has room for it to be awake.
  void require_disk(const Machine& machine) const;

  /// What may be written without touching the reserve.
  Bytes spare_disk() const;
  bool is_ram_short() const;

  /// The idle machine that has been unused for longest, of those that take RAM.
  std::shared_ptr<Machine> idlest() const;

  CapacityReport report() const;

 private:
  Bytes ram_in_use() const;
  Bytes disk_needed() const;
  void require_spare_disk(Bytes extra) const;

  const Host& host_;
  const Policy& policy_;
  mutable MachineMap awake_;
};

}  // namespace roost::machine
