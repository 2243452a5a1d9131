#pragma once

#include <map>

#include "machine/machine.hpp"

namespace roost::machine {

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

/// Shares out the host's RAM and disk.
///
/// A VMM whose sparse files cannot grow dies, so the disk must always have room for what every machine that is awake
/// may still write before it is paused: the rest of its RAM file and its cached writes. On top of that comes the
/// reserve for the database.
class Capacity {
 public:
  Capacity(const MachineMap& machines, const Policy& policy, fs::path folder);

  /// How long a start may wait for RAM.
  Clock::time_point deadline() const { return Clock::now() + policy_.start_wait; }

  /// Returns once `machine` may wake, after putting idle ones to sleep if that is what it takes.
  Task<> admit(const Machine& machine, Clock::time_point deadline);

  /// Throws unless a machine like this could ever run, and the disk has room for it now.
  void require_room(const Spec& spec) const;

  /// Whether `count` more of that size could be awake, with no machine put to sleep for them.
  bool has_room_for(Bytes ram, int count) const;

  /// Throws `no_space` unless the disk has room for it to be awake.
  void require_disk(const Machine& machine) const;

  /// What may be written without touching the reserve.
  Bytes spare_disk() const;
  static bool is_ram_short();

  /// The idle machine that has been unused for longest, of those that take RAM.
  std::shared_ptr<Machine> idlest() const;

  /// A file that we give up when the disk is short, so that the database has room even if another program took the
  /// rest.
  void keep_ballast(bool wanted);

  /// For a server that is starting, and cannot so much as open its database without some room.
  static void drop_ballast_if_full(const fs::path& folder);

  CapacityReport report() const;

 private:
  Bytes ram_in_use() const;
  Bytes disk_needed() const;
  void require_spare_disk(Bytes extra) const;

  const MachineMap& machines_;
  const Policy& policy_;
  fs::path folder_;
  Bytes ram_limit_;
  std::optional<bool> has_ballast_;
};

}  // namespace roost::machine
