#include "machine/seal.hpp"

#include "base/testing.hpp"

namespace roost::machine {
namespace {

struct SealTest : ::testing::Test {
  ScratchFolder folder = testing::temporary_folder();
  Files files{folder.path()};
  SealTerms terms{3, "qemu", {{"base"}}};

  SealTest() {
    for (const auto& file : {files.disk(), files.ram(), files.device_state()}) write_file(file, "contents");
    write_seal(files, terms);
  }
};

TEST_F(SealTest, HoldsUntilItIsBroken) {
  EXPECT_EQ(check_seal(files, terms), std::nullopt);
  break_seal(files);
  EXPECT_EQ(check_seal(files, terms), "it has no seal");
}

TEST_F(SealTest, HoldsOnlyOnItsTerms) {
  EXPECT_EQ(check_seal(files, {4, "qemu", {{"base"}}}), "it is older than the disk");
  EXPECT_EQ(check_seal(files, {3, "newer qemu", {{"base"}}}), "the VMM, CPU or kernel has changed");
  EXPECT_EQ(check_seal(files, {3, "qemu", {{"other"}}}), "the image or a volume has changed");
}

TEST_F(SealTest, NoticesADiskThatWasWrittenTo) {
  fs::last_write_time(files.disk(), fs::last_write_time(files.disk()) + 1s);
  EXPECT_EQ(check_seal(files, terms), "it is older than the disk");
}

TEST_F(SealTest, NoticesAnyFileThatWasCutShort) {
  fs::resize_file(files.ram(), 1);
  EXPECT_EQ(check_seal(files, terms), "it changed after it was sealed");
  fs::resize_file(files.seal(), 10);
  EXPECT_EQ(check_seal(files, terms), "its seal is damaged");
}

}  // namespace
}  // namespace roost::machine
