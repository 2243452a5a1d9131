#include "image/initramfs.hpp"

#include <sys/stat.h>

#include "base/digest.hpp"
#include "image/archive.hpp"
#include "image/embedded_init.hpp"

namespace roost::image {
namespace {

constexpr std::array mount_points{"dev", "proc", "root", "stage", "sys"};

}  // namespace

const Digest& init_digest() {
  static const Digest digest{sha256(embedded_init())};
  return digest;
}

Task<fs::path> make_initramfs(const ImageStore& cache, fs::path modules) {
  const auto fill = [&](const fs::path& folder) {
    return offload([&, folder] {
      std::vector<CpioEntry> entries{{"init", S_IFREG | 0755, embedded_init()}};
      for (const char* name : mount_points) entries.push_back({name, S_IFDIR | 0755});
      write_file(folder / "initramfs", make_cpio(entries) + read_file(modules));
    });
  };
  co_return co_await cache.make("initramfs", init_digest().sha256 + modules.filename().string(), fill) / "initramfs";
}

Task<fs::path> make_container_root(const ImageStore& cache) {
  return cache.make("container", init_digest().sha256, [](const fs::path& folder) {
    return offload([folder] {
      write_file(folder / "init", embedded_init(), 0700);
      for (const char* name : mount_points) fs::create_directory(folder / name);
    });
  });
}

}  // namespace roost::image
