#pragma once

#include "base/fd.hpp"
#include "fleet/leases.hpp"

namespace roost::fleet {

/// Since this host's boot, with any time that it was suspended.
Duration uptime();

/// Until when a worker may run machines. It is in a file, for its watchdog and for its own next process.
struct Tenure {
  Epoch epoch = 0;
  Duration deadline{};  ///< As uptime().

  bool is_valid() const { return epoch > 0 && uptime() < deadline; }

  /// One that is missing, damaged or of another boot is not valid.
  static Tenure read(const fs::path& file);

  /// In place, so that it works on a full disk.
  void write(const fs::path& file) const;
};

}  // namespace roost::fleet
