#include "machine/backend/qemu/command_line.hpp"

#include <gtest/gtest.h>

namespace roost::machine::qemu {
namespace {

bool emulates_in_parallel(const std::string& version) {
  return accelerator({Isolation::emulation, "QEMU emulator version " + version}).starts_with("tcg,thread=multi");
}

TEST(Accelerator, EmulatesInParallelOnlyWhereThatIsKnownToBeSafe) {
  for (const auto* version : {"6.2.0", "7.2.22 (Debian 1:7.2+dfsg-7+deb12u18)", "8.0.5", "unknown"}) {
    EXPECT_FALSE(emulates_in_parallel(version)) << version;
  }
  for (const auto* version : {"8.1.0", "8.2.2 (Debian 1:8.2.2+ds-0ubuntu1)", "9.0.0", "10.0.3"}) {
    EXPECT_TRUE(emulates_in_parallel(version)) << version;
  }
}

TEST(Accelerator, IsKvmOnAnyVersion) {
  EXPECT_EQ(accelerator({Isolation::kvm, "QEMU emulator version 7.2.0"}), "kvm");
}

TEST(Layout, ASnapshotFromBeforeTheBalloonIsRestoredWithoutOne) {
  const auto fingerprint = [](const char* qemu, int layout, const char* kernel) {
    return fmt::format("QEMU {}; layout {}; emulation; cpu max on Zen; kernel {}", qemu, layout, kernel);
  };
  const auto current = fingerprint("7.2", layout_version, "new");
  EXPECT_TRUE(can_restore(current, current));
  EXPECT_TRUE(can_restore(fingerprint("7.2", 2, "old"), current));
  EXPECT_FALSE(can_restore(fingerprint("7.1", 2, "new"), current));
  EXPECT_FALSE(can_restore(fingerprint("7.2", 1, "new"), current));
  EXPECT_FALSE(can_restore(fingerprint("7.2", layout_version, "old"), current));

  const auto has_balloon = [](const std::string& platform) {
    const auto qemu = to_restore({.platform = platform}, {Isolation::emulation, "7.2"});
    return join(qemu.argv, " ").find("virtio-balloon") != std::string::npos;
  };
  EXPECT_TRUE(has_balloon(current));
  EXPECT_FALSE(has_balloon(fingerprint("7.2", 2, "old")));
}

}  // namespace
}  // namespace roost::machine::qemu
