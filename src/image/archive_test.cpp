#include "image/archive.hpp"

#include <fcntl.h>

#include "base/process.hpp"
#include "base/testing.hpp"

namespace roost::image {
namespace {

struct ArchiveTest : ::testing::Test {
  ScratchFolder scratch = testing::temporary_folder();
  fs::path root = scratch.path();

  /// Runs a script that makes a.tar, and unpacks that in out/.
  void unpack_made_by(const std::string& script) {
    run_program({.argv = {"sh", "-ec", "cd \"$0\"; mkdir out outside; echo x > f; " + script, root}});
    unpack_tar(Fd::open(root / "a.tar", O_RDONLY).get(), root / "out", mebibytes(1));
  }
};

TEST_F(ArchiveTest, AFolderSurvivesTheRoundTrip) {
  const fs::path odd = std::string(150, 'n') + " é\xFF";
  fs::create_directories(root / "in/empty");
  fs::create_directory(root / "out");
  write_file(root / "in" / odd, "bytes", 0700);
  write_file(root / "in/skipped", "");
  fs::create_symlink("/nowhere", root / "in/link");
  pack_tar(root / "in", Fd::open(root / "a.tar", O_WRONLY | O_CREAT).get(),
           [](const auto& name) { return name == "skipped"; });
  unpack_tar(Fd::open(root / "a.tar", O_RDONLY).get(), root / "out", mebibytes(1));

  EXPECT_EQ(read_file(root / "out" / odd), "bytes");
  EXPECT_EQ(fs::status(root / "out" / odd).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::read_symlink(root / "out/link"), "/nowhere");
  EXPECT_TRUE(fs::is_directory(root / "out/empty"));
  EXPECT_FALSE(fs::exists(root / "out/skipped"));
}

TEST_F(ArchiveTest, ANameThatLeadsOutIsRefused) {
  EXPECT_THROW(unpack_made_by("tar -cPf a.tar --transform s,^,../outside/, f"), Error);
  EXPECT_TRUE(fs::is_empty(root / "outside"));
}

TEST_F(ArchiveTest, AWriteThroughALinkIsRefused) {
  EXPECT_THROW(unpack_made_by("ln -s ../outside l; tar -cf a.tar l; tar -rf a.tar --transform s,^,l/, f"), Error);
  EXPECT_TRUE(fs::is_empty(root / "outside"));
}

TEST_F(ArchiveTest, ASparseBombIsRefused) {
  EXPECT_EQ(testing::error_of([&] { unpack_made_by("truncate -s 1G f; tar -cSf a.tar f"); }).kind(),
            ErrorKind::too_large);
}

}  // namespace
}  // namespace roost::image
