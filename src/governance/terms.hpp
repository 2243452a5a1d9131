#pragma once

#include "base/units.hpp"

namespace roost::governance {

/// For how long things are kept. 0 is for ever.
struct Retention {
  Duration keep_transcripts{};
  Duration keep_disks{};
  Duration keep_audit{};
};

}  // namespace roost::governance
