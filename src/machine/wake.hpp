#pragma once

#include <array>

#include "base/json.hpp"

namespace roost::machine {

/// What a machine came to run from. A `spare` is a new machine that was started ahead.
BOOST_DEFINE_ENUM_CLASS(WakeSource, blank, spare, paused, stopped, checkpoint)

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

  Wake wake;

 private:
  Clock::time_point last_ = Clock::now();
};

/// A histogram for each source and phase, since the server started.
class WakeMetrics {
 public:
  /// All phases but the first byte, which comes later or never.
  void add(const Wake& wake);
  void add_first_byte(const Wake& wake);

  /// In Prometheus's text format.
  std::string expose() const;

 private:
  static constexpr std::array bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0};

  struct Histogram {
    std::array<std::int64_t, bounds.size()> at_most{};
    std::int64_t count = 0;
    double sum = 0;
  };

  void observe(WakeSource from, std::string_view phase, double milliseconds);

  std::map<std::string, Histogram> by_labels_;
};

}  // namespace roost::machine
