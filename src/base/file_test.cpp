#include <fcntl.h>

#include "base/process.hpp"
#include "base/testing.hpp"

namespace roost::testing {
namespace {

TEST(File, ASparseCopyKeepsItsContentsAndItsHoles) {
  const auto folder = temporary_folder();
  const auto source = folder.path() / "source";
  const auto contents = "start" + std::string(8 << 20, '\0') + "end";
  write_file(source, contents);
  dig_holes(source);
  copy_sparse(source, folder.path() / "copy");
  EXPECT_TRUE(read_file(folder.path() / "copy") == contents);
  EXPECT_LT(allocated_size(folder.path() / "copy"), mebibytes(1));
}

TEST(File, ALockLastsWhileAChildHasIt) {
  const auto folder = temporary_folder();
  const auto path = folder.path() / "lock";
  {
    auto lock = try_lock(path);
    const Child child({.argv = {"sleep", "1000"}, .descriptors = {{3, lock->get()}}});
    lock.reset();
    EXPECT_TRUE(is_locked(path));
    EXPECT_FALSE(try_lock(path));
  }
  EXPECT_FALSE(is_locked(path));
}

TEST(File, OnlyScratchWithoutAnOwnerIsAbandoned) {
  const auto parent = temporary_folder();
  const ScratchFolder in_use(parent.path());
  fs::create_directory(parent.path() / "scratch-left");
  EXPECT_EQ(ScratchFolder::abandoned(parent.path()), std::vector{parent.path() / "scratch-left"});
}

TEST(File, ASocketCanHaveALongPath) {
  const auto folder = temporary_folder();
  const auto deep = folder.path() / std::string(200, 'a') / std::string(200, 'b');
  make_private_folders(deep);
  const auto listener = listen_unix(deep / "socket");
  EXPECT_TRUE(connect_unix(deep / "socket"));
}

TEST(Process, AFailureQuotesTheProgram) {
  EXPECT_EQ(run_program({.argv = {"echo", "hi"}}), "hi\n");
  EXPECT_TRUE(mentions(error_of([] { run_program({.argv = {"sh", "-c", "echo why >&2; exit 3"}}); }), "status 3: why"));
  EXPECT_TRUE(mentions(error_of([] { run_program({.argv = {"no-such-program"}}); }), "is not installed"));
}

}  // namespace
}  // namespace roost::testing
