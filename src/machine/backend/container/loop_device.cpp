#include "machine/backend/container/loop_device.hpp"

#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/error.hpp"

namespace roost::machine {

LoopDevice LoopDevice::attach(const fs::path& file, bool writable) {
  const int mode = writable ? O_RDWR : O_RDONLY;
  const auto backing = Fd::open(file, mode);
  const auto control = Fd::open("/dev/loop-control", O_RDWR);
  loop_config config{.fd = static_cast<std::uint32_t>(backing.get())};
  config.info.lo_flags = LO_FLAGS_AUTOCLEAR | (writable ? 0 : LO_FLAGS_READ_ONLY);

  // Someone else may take the free one before we do.
  for (int tries = 1;; ++tries) {
    const int index = check(::ioctl(control.get(), LOOP_CTL_GET_FREE), "find a free loop device");
    auto handle = Fd::open(fmt::format("/dev/loop{}", index), mode);
    const int result = ::ioctl(handle.get(), LOOP_CONFIGURE, &config);
    if (result < 0 && errno == EBUSY && tries < 100) continue;
    check(result, "attach {} to a loop device", file.string());

    struct stat status{};
    check(::fstat(handle.get(), &status), "inspect a loop device");
    return {std::move(handle), ::gnu_dev_major(status.st_rdev), ::gnu_dev_minor(status.st_rdev), writable};
  }
}

}  // namespace roost::machine
