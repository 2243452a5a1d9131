#include "store/chunks.hpp"

#include <fcntl.h>

#include "base/file.hpp"
#include "base/testing.hpp"

namespace roost::store {
namespace {

class ChunksTest : public ::testing::Test {
 protected:
  ChunksTest() {
    make_blank_file(disk, Bytes{(64 << 20) + 100});
    write(5 << 20, random_bytes(2 << 20));
    write(30 << 20, std::string(1 << 20, 'a'));
    write(64 << 20, "the end");
  }

  void write(off_t offset, const std::string& bytes) const { write_sparse(Fd::open(disk, O_WRONLY), offset, bytes); }

  Chunks open(const std::string& key = "key") const {
    return {[this](const std::string& folder) { return open_folder_bucket(scratch.path(), folder); }, {"store", key}};
  }

  ScratchFolder scratch{fs::temp_directory_path() / "roost-chunks"};
  fs::path disk = scratch.path() / "disk";
  fs::path copy = scratch.path() / "copy";
};

TEST_F(ChunksTest, AFileComesBackWithItsHolesAndOnlyChangesAreSentAgain) {
  const auto test = [&]() -> Task<> {
    auto chunks = open();
    const auto first = co_await chunks.pack(disk);
    EXPECT_LT(first.sent.count, (2 << 20) + 4096);
    EXPECT_EQ((co_await chunks.pack(disk)).sent, Bytes{});

    write(5 << 20, "changed");
    const auto second = co_await chunks.pack(disk);
    EXPECT_LT(second.sent.count, (1 << 20) + 4096);
    co_await chunks.keep_only(second.manifest);
    EXPECT_FALSE(fs::exists(scratch.path() / "store" / first.manifest));
    co_await chunks.unpack(second.manifest, copy);
    EXPECT_TRUE(read_file(copy) == read_file(disk));
    EXPECT_LT(allocated_size(copy), mebibytes(4));
  };
  run_event_loop(test());
}

TEST_F(ChunksTest, AnotherKeyOrAChangedByteIsRefused) {
  auto chunks = open();
  std::string manifest;
  const auto pack = [&]() -> Task<> { manifest = (co_await chunks.pack(disk)).manifest; };
  run_event_loop(pack());
  auto stranger = open("another");
  EXPECT_THROW(run_event_loop(stranger.unpack(manifest, copy)), Error);

  for (const auto& entry : fs::directory_iterator(scratch.path() / "store")) {
    if (!entry.is_regular_file()) continue;
    const auto good = read_file(entry);
    EXPECT_EQ(good.find("the end"), std::string::npos);
    write_file(entry, std::string(good).replace(30, 1, 1, static_cast<char>(good[30] ^ 1)));
    EXPECT_THROW(run_event_loop(chunks.unpack(manifest, copy)), Error);
    write_file(entry, good);
  }
}

}  // namespace
}  // namespace roost::store
