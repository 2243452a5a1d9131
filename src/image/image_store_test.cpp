#include "image/image_store.hpp"

#include "base/testing.hpp"
#include "image/volumes.hpp"

namespace roost::image {
namespace {

TEST(ImageStore, TwoThatWantTheSameThingMakeItOnce) {
  const auto folder = testing::temporary_folder();
  testing::run([&]() -> Task<> {
    int made = 0;
    const auto fill = [&](fs::path draft) -> Task<> {
      ++made;
      co_await offload([&] { write_file(draft / "file", "whole"); });
    };
    const auto want = [&]() -> Task<> {
      const ImageStore store(folder.path());
      EXPECT_EQ(read_file(co_await store.make("thing", "inputs", fill) / "file"), "whole");
    };
    co_await both(want(), want());
    EXPECT_EQ(made, 1);
  });
}

TEST(ImageStore, WhatFailedToBeMadeLeavesNothing) {
  const auto folder = testing::temporary_folder();
  const ImageStore store(folder.path());
  testing::run([&]() -> Task<> {
    co_await testing::failure_of(store.make("thing", "inputs", [](const fs::path& draft) {
      return offload([draft] {
        write_file(draft / "half", "");
        fail(ErrorKind::no_space, "full");
      });
    }));
  });
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) EXPECT_NE(entry.path().filename(), "half");
}

TEST(Volume, IsNamedByItsContentsAlone) {
  const auto folder = testing::temporary_folder();
  const ImageStore store(folder.path() / "store");
  const auto build = [&](const char* name, const char* text, Duration age) {
    fs::create_directory(folder.path() / name);
    write_file(folder.path() / name / "file", text);
    fs::last_write_time(folder.path() / name / "file", fs::file_time_type::clock::now() - age);
    return build_volume(store, folder.path() / name).sha256;
  };
  const auto first = build("a", "same", 1h);
  EXPECT_EQ(build("b", "same", 2h), first);
  EXPECT_NE(build("c", "other", 1h), first);
}

}  // namespace
}  // namespace roost::image
