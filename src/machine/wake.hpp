#pragma once

#include "base/json.hpp"

namespace roost::machine {

/// What a machine came to run from. A `spare` is a new machine that was started ahead.
BOOST_DEFINE_ENUM_CLASS(WakeSource, blank, spare, paused, stopped, checkpoint, archived)

/// Where the time of one wake went, in milliseconds.
struct Wake {
  WakeSource from = WakeSource::blank;
  double queue = 0;      ///< Waiting for its turn, and for RAM.
  double disks = 0;      ///< Checking the seal, or making its disks and perhaps a template.
  double vmm = 0;        ///< Until the VMM takes orders.
  double restore = 0;    ///< Loading the snapshot.
  double handshake = 0;  ///< Until init answers on the channel. With no snapshot, that includes the boot.
  double thaw = 0;       ///< Setting its clock, reseeding it, and letting its processes go on.
  double mount = 0;
  std::optional<double> first_byte;  ///< From there, or from the first command's start if that is later, to its output.
};
BOOST_DESCRIBE_STRUCT(Wake, (), (from, queue, disks, vmm, restore, handshake, thaw, mount, first_byte))

/// To a quarter, which prints exactly.
double in_milliseconds(Clock::duration time);

/// Times a wake from its own making.
class WakeTimer {
 public:
  /// Books the time since the last call.
  void lap(double Wake::* phase, Clock::time_point end = Clock::now()) {
    wake.*phase += in_milliseconds(end - std::exchange(last_, end));
  }

  /// Books the phases that a host has timed since the last call.
  void add(const Wake& phases);

  Wake wake;

 private:
  Clock::time_point last_ = Clock::now();
};

}  // namespace roost::machine
