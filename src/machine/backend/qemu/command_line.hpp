#pragma once

#include "base/process.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine::qemu {

/// Raise it when the devices or the kernel's options change, and teach can_restore() and to_restore() the former one.
inline constexpr int layout_version = 3;

/// The descriptors that QEMU inherits.
inline constexpr int channel_socket = 3;
inline constexpr int control_socket = 4;
inline constexpr int process_lock = 5;
inline constexpr int incoming_state = 6;

/// A file of the host, and its name in QEMU's sandbox.
struct Share {
  fs::path host;
  std::string inside;
  bool writable = false;
};

struct Invocation {
  Arguments argv;
  std::vector<Share> shares;
};

std::string cpu_model(Isolation isolation);

/// How one QEMU program runs guests.
struct Engine {
  Isolation isolation;
  /// The first line that it prints for `--version`.
  std::string version;
};

/// The value for `-accel`.
std::string accelerator(const Engine& engine);

/// Whether to_restore() gives a guest that booted under the fingerprint `saved` the devices that it had.
bool can_restore(std::string_view saved, const std::string& current);

Invocation to_boot(const Plan& plan, const Engine& engine, const fs::path& vmlinux, const fs::path& initramfs);
Invocation to_restore(const Plan& plan, const Engine& engine);

}  // namespace roost::machine::qemu
