#pragma once

#include <memory>

#include "machine/wake.hpp"

namespace roost::machine {

/// A histogram for each source and phase, since the server started.
class WakeMetrics {
 public:
  WakeMetrics();
  ~WakeMetrics();

  /// All phases but the first byte, which comes later or never.
  void add(const Wake& wake);
  void add_first_byte(const Wake& wake);

  /// In Prometheus's text format.
  std::string expose() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace roost::machine
