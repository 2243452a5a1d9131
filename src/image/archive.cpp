#include "image/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::image {
namespace {

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;
using Entry = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

constexpr std::size_t block_size = 64 << 10;

template <class Status>
Status require(const Archive& handle, Status status) {
  if (status >= ARCHIVE_WARN) return status;
  const char* reason = archive_error_string(handle.get());
  fail(archive_errno(handle.get()) == ENOSPC ? ErrorKind::no_space : ErrorKind::invalid, "cannot use the archive: {}",
       printable(reason != nullptr ? reason : "it is damaged"));
}

Archive open_tar(int input) {
  Archive tar(archive_read_new(), archive_free);
  archive_read_support_format_tar(tar.get());
  require(tar, archive_read_open_fd(tar.get(), input, block_size));
  return tar;
}

archive_entry* next_entry(const Archive& source) {
  archive_entry* entry = nullptr;
  if (require(source, archive_read_next_header(source.get(), &entry)) == ARCHIVE_EOF) return nullptr;
  if (archive_entry_pathname(entry) == nullptr) fail(ErrorKind::invalid, "the archive has an entry with no name");
  return entry;
}

std::string entry_contents(const Archive& source) {
  std::string contents;
  std::string buffer(block_size, '\0');
  for (la_ssize_t size = 0; (size = require(source, archive_read_data(source.get(), buffer.data(), block_size))) > 0;) {
    contents.append(buffer, 0, size);
  }
  return contents;
}

void pack_entry(const Archive& tar, const fs::path& path, const fs::path& name) {
  struct stat status{};
  check(::lstat(path.c_str(), &status), "read {}", path.string());
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) return;

  const Entry entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), status.st_mode);
  archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
  archive_entry_set_size(entry.get(), S_ISREG(status.st_mode) ? status.st_size : 0);
  if (S_ISLNK(status.st_mode)) archive_entry_copy_symlink(entry.get(), fs::read_symlink(path).c_str());
  require(tar, archive_write_header(tar.get(), entry.get()));
  if (!S_ISREG(status.st_mode)) return;

  const auto file = Fd::open(path, O_RDONLY);
  std::string buffer(block_size, '\0');
  while (const auto size = read_some(file.get(), buffer)) {
    if (require(tar, archive_write_data(tar.get(), buffer.data(), size)) <= 0) break;
  }
}

fs::path inside(const fs::path& root, const fs::path& name) {
  if (name.is_absolute() || std::ranges::find(name, fs::path("..")) != name.end()) {
    fail(ErrorKind::invalid, "the archive's entry '{}' leads out of its folder", printable(name.string(), 200));
  }
  return root / name;
}

}  // namespace

void pack_tar(const fs::path& folder, int output, const std::function<bool(const fs::path&)>& skip) {
  const Archive tar(archive_write_new(), archive_free);
  // GNU's format keeps a name's bytes, whatever their encoding.
  archive_write_set_format_gnutar(tar.get());
  require(tar, archive_write_open_fd(tar.get(), output));
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const auto name = entry->path().lexically_relative(folder);
    if (skip && skip(name)) {
      entry.disable_recursion_pending();
    } else {
      pack_entry(tar, *entry, name);
    }
  }
  require(tar, archive_write_close(tar.get()));
}

void unpack_tar(int input, const fs::path& folder, Bytes limit) {
  const auto root = fs::canonical(folder);
  const auto tar = open_tar(input);
  const Archive disk(archive_write_disk_new(), archive_free);
  archive_write_disk_set_options(
      disk.get(), ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT);
  auto room = limit;
  while (auto* entry = next_entry(tar)) {
    const auto type = archive_entry_filetype(entry);
    const char* linked = archive_entry_hardlink(entry);
    if (type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK && linked == nullptr) continue;

    const auto path = inside(root, archive_entry_pathname(entry));
    if (path.lexically_normal() == root / "") continue;
    if (archive_entry_size(entry) < 0 || archive_entry_size(entry) > room.count) {
      fail(ErrorKind::too_large, "the archive holds more than the limit of {}", to_string(limit));
    }
    room.count -= archive_entry_size(entry) + 4096;
    if (linked != nullptr) archive_entry_copy_hardlink(entry, inside(root, linked).c_str());
    archive_entry_copy_pathname(entry, path.c_str());
    archive_entry_set_perm(entry, archive_entry_perm(entry) & 0777);

    // This call turns a refusal or a full disk into a warning.
    const int status = archive_read_extract2(tar.get(), entry, disk.get());
    require(tar, status == ARCHIVE_OK ? status : ARCHIVE_FAILED);
  }
  require(disk, archive_write_close(disk.get()));
}

void read_tar(int input, const std::function<bool(const fs::path&)>& wanted,
              const std::function<void(const fs::path&, std::string)>& take) {
  const auto tar = open_tar(input);
  while (auto* entry = next_entry(tar)) {
    const fs::path name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) == AE_IFREG && wanted(name)) take(name, entry_contents(tar));
  }
}

std::string decompress(std::string_view bytes) {
  const Archive source(archive_read_new(), archive_free);
  archive_read_support_filter_all(source.get());
  archive_read_support_format_raw(source.get());
  require(source, archive_read_open_memory(source.get(), bytes.data(), bytes.size()));
  next_entry(source);
  return entry_contents(source);
}

std::string make_cpio(const std::vector<CpioEntry>& entries) {
  std::string bytes;
  const auto append = [](archive*, void* target, const void* data, std::size_t size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  const Archive cpio(archive_write_new(), archive_free);
  archive_write_set_format_cpio_newc(cpio.get());
  require(cpio, archive_write_open(cpio.get(), &bytes, nullptr, append, nullptr));
  for (const auto& [path, mode, contents] : entries) {
    const Entry entry(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(entry.get(), path.c_str());
    archive_entry_set_mode(entry.get(), mode);
    archive_entry_set_nlink(entry.get(), 1);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    require(cpio, archive_write_header(cpio.get(), entry.get()));
    require(cpio, archive_write_data(cpio.get(), contents.data(), contents.size()));
  }
  require(cpio, archive_write_close(cpio.get()));
  return bytes;
}

}  // namespace roost::image
