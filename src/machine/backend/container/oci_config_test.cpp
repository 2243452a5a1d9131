#include "machine/backend/container/oci_config.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

namespace roost::machine {
namespace {

Json config() {
  std::vector<LoopDevice> drives(2);
  drives[0] = {{}, 7, 1, false};
  drives[1] = {{}, 7, 2, true};
  return oci_config({.name = "m_1", .cpus = 2, .ram = gibibytes(1)}, "/root", drives);
}

// Checked here and not in a container, where a fault in the filter would reach the host's hypervisor.
TEST(OciConfig, ForbidsVsock) {
  const auto rule = config().at_pointer("/linux/seccomp/syscalls/1");
  EXPECT_EQ(rule.at_pointer("/names/0"), "socket");
  EXPECT_EQ(rule.at("action"), "SCMP_ACT_ERRNO");
  EXPECT_EQ(rule.at_pointer("/args/0/valueTwo"), AF_VSOCK);
}

TEST(OciConfig, AllowsNoDeviceButItsDrivesAndWritesOnlyToItsDisk) {
  EXPECT_EQ(config().at_pointer("/linux/resources/devices"), parse_json(R"([
    {"allow": false, "access": "rwm"},
    {"allow": true, "access": "r", "type": "b", "major": 7, "minor": 1},
    {"allow": true, "access": "rw", "type": "b", "major": 7, "minor": 2}])"));
}

}  // namespace
}  // namespace roost::machine
