#pragma once

// What the backends that run a virtual machine have in common.

#include <sys/types.h>

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// What a server that is root runs each VMM as. No account has it, so no process outside a sandbox can trace one, and
/// sandboxes cannot see each other.
inline constexpr uid_t vmm_id = 0x3FFF0000;

/// The options that every guest kernel gets.
inline constexpr const char* shared_kernel_options =
    "console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests pci=off audit=0 lsm=landlock,yama nowatchdog "
    "initcall_blacklist=tracer_init_tracefs,trace_eval_init transparent_hugepage=madvise "
    "page_reporting.page_reporting_order=5";

/// Every machine has every slot, since a snapshot restores only onto the same devices. An empty slot is larger than any
/// disk, and the guest keeps believing that size, so a real drive can take its place with no word to the guest.
inline constexpr Bytes empty_drive_size = gibibytes(2048);

struct Drive {
  int slot = 0;
  std::optional<fs::path> file;
  bool writable = false;
};

/// Every slot, in the guest's order.
std::vector<Drive> drives_of(const Plan& plan);

void give_to_vmm(const fs::path& path);

/// The store's kernel, which stays the same while the server runs.
class GuestKernel {
 public:
  explicit GuestKernel(const image::ImageStore& images) : images_(images) {}

  fs::path vmlinux() { return images_.path(find().vmlinux); }
  Task<fs::path> initramfs(const image::ImageStore& cache);

  /// The part of a fingerprint that names it, and the CPU that it runs on.
  std::string describe();

 private:
  const image::Kernel& find();

  const image::ImageStore& images_;
  std::optional<image::Kernel> kernel_;
};

/// Of a banner such as "QEMU emulator version 7.2.22 (Debian ...)" or "Firecracker v1.16.1". One that cannot be read
/// counts as old.
bool is_at_least(std::string_view banner, std::pair<std::int64_t, std::int64_t> wanted);

/// The first line that a program prints for --version. It is asked again only when the program changes, as it can under
/// a running server.
class ProgramVersion {
 public:
  Task<std::string> of(fs::path program);

 private:
  std::string line_;
  fs::file_time_type changed_;
};

}  // namespace roost::machine
