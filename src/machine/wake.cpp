#include "machine/wake.hpp"

#include <cmath>

namespace roost::machine {

double in_milliseconds(Clock::duration time) {
  return std::round(std::chrono::duration<double, std::milli>(time).count() * 4) / 4;
}

void WakeTimer::add(const Wake& phases) {
  for (const auto phase : {&Wake::disks, &Wake::vmm, &Wake::restore, &Wake::handshake, &Wake::thaw, &Wake::mount}) {
    wake.*phase += phases.*phase;
    last_ += std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double, std::milli>(phases.*phase));
  }
  // What is left was spent on the way to the host and back.
  lap(&Wake::handshake, std::max(last_, Clock::now()));
}

}  // namespace roost::machine
