#include "machine/wake.hpp"

#include <cmath>

namespace roost::machine {

double in_milliseconds(Clock::duration time) {
  return std::round(std::chrono::duration<double, std::milli>(time).count() * 4) / 4;
}

}  // namespace roost::machine
