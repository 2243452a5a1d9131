#pragma once

#include "base/fd.hpp"

namespace roost::machine {

/// A file as a block device. The kernel frees it when the last descriptor and mount of it are gone, so none can leak.
struct LoopDevice {
  Fd handle;
  unsigned major = 0;
  unsigned minor = 0;
  bool writable = false;

  static LoopDevice attach(const fs::path& file, bool writable);
};

}  // namespace roost::machine
