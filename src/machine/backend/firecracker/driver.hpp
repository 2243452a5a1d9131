#pragma once

#include "machine/backend/backend.hpp"

namespace roost::machine::firecracker {

/// Raise it when the devices or the kernel's options change: snapshots from before then give way to their disks.
inline constexpr int layout_version = 1;

/// What Firecracker finds in its root. A snapshot holds these names, so they are the same for every machine.
namespace name {
inline constexpr const char* api = "api.sock";
inline constexpr const char* vsock = "vsock.sock";
inline constexpr const char* kernel = "vmlinux";
inline constexpr const char* initramfs = "initramfs";
inline constexpr const char* ram = "ram";
inline constexpr const char* state = "state";
inline constexpr const char* source_ram = "source-ram";
inline constexpr const char* source_state = "source-state";
std::string drive(int slot);
}  // namespace name

/// Talks to one Firecracker, through the two Unix sockets in its root. The caller sets the time limit.
class Driver {
 public:
  Driver(fs::path root, std::function<bool()> is_alive) : root_(std::move(root)), is_alive_(std::move(is_alive)) {}

  /// Firecracker makes its socket itself, a moment after it starts.
  Task<> until_listening() const;

  Task<> boot(Plan plan) const;
  Task<> load_and_resume() const;
  Task<> pause() const;
  Task<> resume() const;

  /// Of a paused VM: its devices, and into the RAM file the pages that changed since it was loaded or last saved.
  Task<> write_snapshot() const;

  /// A connection to init, once that listens.
  Task<std::unique_ptr<ByteStream>> connect() const;

 private:
  Task<std::unique_ptr<FdStream>> open(const char* socket) const;
  Task<> request(std::string method, std::string path, JsonObject body) const;

  fs::path root_;
  std::function<bool()> is_alive_;
};

}  // namespace roost::machine::firecracker
