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

}  // namespace
}  // namespace roost::machine::qemu
