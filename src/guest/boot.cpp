#include "boot.hpp"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/module.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
// It needs sys/socket.h first.
#include <linux/vm_sockets.h>

#include <set>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "mounts.hpp"
#include "wire/messages.hpp"

namespace roost::guest {
namespace {

constexpr Bytes init_memory = mebibytes(48);

/// The kernel refuses pivot_root from the initramfs itself, but allows it from a bind mount on top.
void leave_initramfs() {
  mount_at("/root", "/", nullptr, MS_BIND);
  check(::chdir("/root"), "enter the new root");
  mount_at("/", ".", nullptr, MS_MOVE);
  check(::chroot("."), "change the root");
}

void mount_kernel_files() {
  mount_at("/dev", "devtmpfs", "devtmpfs");
  mount_at("/proc", "proc", "proc");
  mount_at("/sys", "sysfs", "sysfs");
}

/// Their names start with a number, which puts each after those it needs.
void load_modules(const fs::path& folder) {
  const std::set<fs::path> modules(fs::directory_iterator(folder), {});
  for (const auto& module : modules) {
    const int flags = module.extension() == ".ko" ? 0 : MODULE_INIT_COMPRESSED_FILE;
    check(::syscall(SYS_finit_module, Fd::open(module, O_RDONLY).get(), "", flags), "load {}", module.string());
    fs::remove(module);
  }
}

void tune_kernel() {
  // If the VMM is killed, what was written more than a few seconds earlier is on the disk.
  write_file("/proc/sys/vm/dirty_expire_centisecs", "300");
  write_file("/proc/sys/vm/dirty_writeback_centisecs", "200");
  write_file("/proc/sys/fs/protected_symlinks", "1");
  write_file("/proc/sys/fs/protected_hardlinks", "1");
  write_file("/proc/self/oom_score_adj", "-1000");
  const rlimit files{524288, 524288};
  check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
}

/// A static program sorts its unwinding tables at its first exception. This is before the template's snapshot.
void prepare_exceptions() {
  try {
    fail(ErrorKind::internal, "a rehearsal");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// The port appears once the driver has talked to the VMM.
Fd open_serial_port() {
  for (const auto deadline = Clock::now() + 60s; Clock::now() < deadline; ::usleep(2000)) {
    if (!fs::exists("/sys/class/virtio-ports")) continue;
    for (const auto& port : fs::directory_iterator("/sys/class/virtio-ports")) {
      Fd device(::open(("/dev" / port.path().filename()).c_str(), O_RDWR | O_CLOEXEC));
      if (device) return device;
    }
  }
  fail(ErrorKind::unavailable, "the machine has no virtio serial port");
}

Fd listen_on_vsock() {
  Fd socket(check(::socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a vsock"));
  const sockaddr_vm address{.svm_family = AF_VSOCK, .svm_port = wire::vsock_port, .svm_cid = VMADDR_CID_ANY};
  check(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind the vsock");
  check(::listen(socket.get(), 4), "listen on the vsock");
  return socket;
}

Platform boot_kernel(bool has_vsock) {
  leave_initramfs();
  mount_kernel_files();
  load_modules("/modules");
  if (has_vsock) load_modules("/vsock-modules");
  fs::remove_all("/vsock-modules");
  tune_kernel();
  prepare_exceptions();
  const Bytes available{keyed_count(read_file("/proc/meminfo"), "MemAvailable:").value() << 10};
  return {.owns_kernel = true,
          .first_id = 0x10000,
          .tenant_memory = available - init_memory,
          .channel = has_vsock ? listen_on_vsock() : open_serial_port(),
          .channel_is_serial = !has_vsock};
}

Platform boot_container(const Arguments& arguments) {
  // After the socket come a lock and the loop devices, which only have to stay open while we live.
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  return {.first_id = static_cast<uid_t>(parse_count(arguments.at(1)).value()),
          .tenant_memory = parse_bytes(arguments.at(2)) - init_memory,
          .channel = Fd(3)};
}

}  // namespace

Platform boot(const Arguments& arguments) {
  if (!arguments.empty() && arguments[0] == "--container") return boot_container(arguments);
  return boot_kernel(std::ranges::count(arguments, "--vsock") > 0);
}

void settle_container_modules(bool wanted) {
  const fs::path folder = "/container-modules";
  if (wanted && fs::exists(folder)) load_modules(folder);
  fs::remove_all(folder);
}

Bytes trim_ram(bool drops_caches) {
  if (drops_caches) {
    write_file("/proc/sys/vm/drop_caches", "1");
    prefetch_base();
  }
  write_file("/proc/sys/vm/compact_memory", "1");
  const auto figures = read_file("/proc/meminfo");
  return {(keyed_count(figures, "MemTotal:").value() - keyed_count(figures, "MemFree:").value()) << 10};
}

void halt(const Platform& platform) {
  // The VMM is told to exit instead of rebooting.
  if (platform.owns_kernel) ::reboot(RB_AUTOBOOT);
  ::_exit(0);
}

}  // namespace roost::guest
