#include "governance/parcel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/id.hpp"
#include "base/testing.hpp"

namespace roost::governance {
namespace {

struct ParcelTest : ::testing::Test {
  ScratchFolder folder = testing::temporary_folder();
  fs::path parcel = folder.path() / "parcel";

  /// With a block of data at each offset.
  fs::path sparse(const char* name, off_t size, std::initializer_list<off_t> offsets) const {
    const auto file = Fd::open(folder.path() / name, O_WRONLY | O_CREAT);
    EXPECT_EQ(::ftruncate(file.get(), size), 0);
    for (const auto offset : offsets) EXPECT_EQ(::pwrite(file.get(), random_bytes(4096).data(), 4096, offset), 4096);
    return folder.path() / name;
  }

  void pack(const std::vector<fs::path>& files) const {
    testing::run([&]() -> Task<> {
      FileStream sink(Fd::open(parcel, O_WRONLY | O_CREAT));
      ParcelWriter writer(sink);
      for (const auto& file : files) co_await writer.add_file_at("in/" + file.filename().string(), file);
      co_await writer.finish();
    });
  }

  fs::path unpack() const {
    auto target = folder.path() / random_name(8);
    unpack_parcel(Fd::open(parcel, O_RDONLY).get(), target, [](const std::string& /*name*/) {});
    return target / "in";
  }
};

TEST_F(ParcelTest, FilesKeepTheirBytesTheirHolesAndTheirNames) {
  constexpr off_t size = 16 << 20;
  const std::vector files{sparse("empty", 0, {}),
                          sparse("hole", size, {}),
                          sparse("whole", 4096, {0}),
                          sparse("start", size, {0}),
                          sparse("end", size, {size - 4096}),
                          sparse("caf\xC3\xA9 \xFF", size, {8192, 5 << 20, 6 << 20})};
  pack(files);
  const auto unpacked = unpack();
  for (const auto& file : files) {
    EXPECT_TRUE(read_file(unpacked / file.filename()) == read_file(file)) << file;
    EXPECT_LT(allocated_size(unpacked / file.filename()), mebibytes(1)) << file;
  }
}

TEST_F(ParcelTest, OneThatWasChangedOrCutIsRefused) {
  pack({sparse("data", 1 << 20, {0, 4096, 65536})});
  const auto whole = read_file(parcel);
  auto changed = whole;
  changed[whole.size() / 2] ^= 1;
  for (const auto& bytes : {changed, whole.substr(0, whole.size() / 2), std::string(), std::string("no archive")}) {
    write_file(parcel, bytes);
    EXPECT_EQ(testing::error_of([&] { unpack(); }).kind(), ErrorKind::invalid);
  }
}

/// GNU tar's form of a sparse file that has one byte. The numbers are in its binary form, which can be negative.
std::string sparse_entry(std::int64_t size, std::int64_t offset) {
  std::string block(512, '\0');
  const auto put = [&](std::size_t at, std::string_view text) { block.replace(at, text.size(), text); };
  const auto put_number = [&](std::size_t at, std::int64_t number) {
    put(at, number < 0 ? std::string("\xFF\xFF\xFF\xFF") : std::string("\x80"));
    for (std::size_t place = 0; place < 8; ++place) block[at + 11 - place] = static_cast<char>(number >> (8 * place));
  };
  put(0, "file");
  put(124, "1");
  put(148, "        S");
  put(257, "ustar  ");
  put_number(386, offset);
  put_number(398, 1);
  put_number(483, size);
  int sum = 0;
  for (const char byte : block) sum += static_cast<unsigned char>(byte);
  put(148, fmt::format("{:06o}", sum));
  return block + std::string(1536, '\0');
}

TEST_F(ParcelTest, ASizeOrAnOffsetThatNoFileCanHaveIsRefused) {
  constexpr std::int64_t huge = 1LL << 62;
  for (const auto& entry : {sparse_entry(-1, 0), sparse_entry(huge, 0), sparse_entry(1, huge)}) {
    write_file(parcel, entry);
    EXPECT_STREQ(testing::error_of([&] { unpack(); }).what(), "the archive is damaged: 'file' has an impossible size");
  }
}

}  // namespace
}  // namespace roost::governance
