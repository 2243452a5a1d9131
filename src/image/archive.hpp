#pragma once

// Blocking work with tar, cpio and compressed files.

#include <functional>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace roost::image {

/// Writes what is in `folder` as a tar archive: files, folders and links, but for those that `skip` picks by their path
/// in the archive.
void pack_tar(const fs::path& folder, int output, const std::function<bool(const fs::path&)>& skip = nullptr);

/// Unpacks an archive that anyone may have made. It refuses one that would write outside `folder` or holds more than
/// `limit`, and leaves out devices, owners and set-id bits.
void unpack_tar(int input, const fs::path& folder, Bytes limit);

/// Calls `take` with the contents of each plain file that `wanted` picks by its name.
void read_tar(int input, const std::function<bool(const fs::path&)>& wanted,
              const std::function<void(const fs::path&, std::string)>& take);

/// Whatever it was compressed with, if anything.
std::string decompress(std::string_view bytes);

struct CpioEntry {
  std::string path;
  mode_t mode;  ///< With the file's type.
  std::string_view contents;
};

/// As the kernel reads it. Several can be joined into one initramfs.
std::string make_cpio(const std::vector<CpioEntry>& entries);

}  // namespace roost::image
