#pragma once

#include "base/json.hpp"
#include "wire/messages.hpp"

namespace roost::machine {

/// A machine is `removed` only for the moment that its files take to go.
BOOST_DEFINE_ENUM_CLASS(State, running, paused, stopped, archived, removed)

BOOST_DEFINE_ENUM_CLASS(MemoryAccess, read_write, read_only, none)

/// What a user asks for.
struct Spec {
  std::string image = "default";
  int cpus = 2;
  Bytes ram = gibibytes(1);
  Bytes disk = gibibytes(20);
  std::optional<int> processes;  ///< With threads. By default, one for each MiB of RAM.
  std::vector<std::string> volumes;
  bool disposable = false;
  std::optional<Duration> lifetime;                ///< Of a disposable machine.
  bool cold = false;                               ///< Boot the kernel at each start, using no template.
  MemoryAccess memory = MemoryAccess::read_write;  ///< To its owner's vault.
  std::vector<std::string> memory_folders;         ///< Without any, all of it.

  /// Throws `invalid`, naming the field.
  void validate() const;
  int process_limit() const;

  /// What happened to a command, in words, and what to do about it.
  std::string explain(wire::Limit limit) const;
};
BOOST_DESCRIBE_STRUCT(Spec, (),
                      (image, cpus, ram, disk, processes, volumes, disposable, lifetime, cold, memory, memory_folders))

/// How the server runs its machines.
struct Policy {
  Duration idle_pause = 60s;  ///< 0 is never, here and in the next two.
  Duration idle_stop = 7 * 24h;
  Duration idle_archive = 30 * 24h;
  Duration lifetime = 1h;
  Bytes ram_limit;  ///< For all machines that are awake. 0 picks one from the host's RAM.
  Duration start_wait = 30s;
  Bytes disk_reserve = mebibytes(256);
  int spares = 1;
  Duration kvm_patience = 6s;
};

}  // namespace roost::machine
