#pragma once

#include <sys/types.h>

#include "base/process.hpp"

namespace roost::guest {

/// All that differs between a virtual machine and a container.
struct Platform {
  /// Whether the clock, the random generator and the sysctls are ours to set.
  bool owns_kernel = false;

  /// The tenant's ids 0 to 65535 are these, outside its user namespace.
  uid_t first_id = 0;

  /// What the tenant may use; the rest keeps init alive.
  Bytes tenant_memory;

  /// A serial port under QEMU, and else a listening socket.
  Fd channel;
  bool channel_is_serial = false;
};

/// Prepares a fresh kernel, whose channel is a vsock if it is given `--vsock`; or, given `--container FIRST_ID RAM`, a
/// fresh container.
Platform boot(const Arguments& arguments);

/// Loads the kernel modules that only containers need, or else frees the RAM that their files take.
void settle_container_modules(bool wanted);

/// As wire::Trim. Returns how much RAM is in use then.
Bytes trim_ram(bool drops_caches);

/// Ends the machine at once.
[[noreturn]] void halt(const Platform& platform);

}  // namespace roost::guest
