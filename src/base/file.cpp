#include "base/file.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/id.hpp"

namespace roost {
namespace {

void write_to(const Fd& file, const fs::path& path, std::string_view bytes) {
  try {
    write_all(file.get(), bytes);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path.string(), error.what());
  }
}

Fd open_lock(const fs::path& path) {
  return fs::is_directory(path) ? Fd::open(path, O_RDONLY) : Fd::open(path, O_RDWR | O_CREAT);
}

}  // namespace

std::string read_file(const fs::path& path) {
  return read_to_end(Fd::open(path, O_RDONLY).get());
}

std::optional<std::string> read_file_if_present(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return std::nullopt;
  return read_to_end(check(file.get(), "open {}", path.string()));
}

void write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  write_to(Fd::open(path, O_WRONLY | O_CREAT | O_TRUNC, mode), path, bytes);
}

void write_file_durably(const fs::path& path, std::string_view bytes, mode_t mode) {
  const auto draft = fs::path(path).concat(".new");
  const auto file = Fd::open(draft, O_WRONLY | O_CREAT | O_TRUNC, mode);
  ::fchmod(file.get(), mode);
  write_to(file, path, bytes);
  check(::fsync(file.get()), "flush {}", path.string());
  check(::rename(draft.c_str(), path.c_str()), "replace {}", path.string());
  sync_path(path.parent_path());
}

void remove_durably(const fs::path& path) {
  if (::unlink(path.c_str()) < 0 && errno != ENOENT) throw system_error(errno, "remove " + path.string());
  sync_path(path.parent_path());
}

void sync_path(const fs::path& path) {
  check(::fsync(Fd::open(path, O_RDONLY).get()), "flush {}", path.string());
}

void make_private_folders(const fs::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return;
  const auto parent = fs::absolute(path).parent_path();
  make_private_folders(parent);
  if (::mkdir(path.c_str(), 0700) < 0 && (errno != EEXIST || !fs::is_directory(path))) {
    throw system_error(errno, "make the folder " + path.string());
  }
  sync_path(parent);
}

std::vector<Extent> extents_of(const Fd& file) {
  std::vector<Extent> extents;
  for (off_t end = 0;;) {
    const auto start = ::lseek(file.get(), end, SEEK_DATA);
    if (start < 0 && errno == ENXIO) return extents;
    end = check(::lseek(file.get(), check(start, "find a file's data"), SEEK_HOLE), "find a file's holes");
    extents.push_back({start, end});
  }
}

void copy_sparse(const fs::path& from, const fs::path& to) {
  ::unlink(to.c_str());
  fill_sparse(from, to);
}

void fill_sparse(const fs::path& from, const fs::path& to) {
  const auto source = Fd::open(from, O_RDONLY);
  const auto target = Fd::open(to, O_WRONLY | O_CREAT);
  if (::ioctl(target.get(), FICLONE, source.get()) == 0) return;

  const auto size = check(::lseek(source.get(), 0, SEEK_END), "measure {}", from.string());
  check(::ftruncate(target.get(), size), "size {}", to.string());
  for (auto [at, end] : extents_of(source)) {
    check(::lseek(target.get(), at, SEEK_SET), "write {}", to.string());
    while (at < end) {
      if (check(::sendfile(target.get(), source.get(), &at, end - at), "write {}", to.string()) == 0) {
        fail(ErrorKind::internal, "{} shrank while it was copied", from.string());
      }
    }
  }
}

void write_sparse(const Fd& file, off_t offset, std::string_view bytes) {
  constexpr std::size_t page = 4096;
  const auto has_data = [&](std::size_t at) {
    return at < bytes.size() && bytes.substr(at, page).find_first_not_of('\0') != std::string_view::npos;
  };
  for (std::size_t start = 0; start < bytes.size(); start += page) {
    auto end = start;
    while (has_data(end)) end += page;
    for (auto run = bytes.substr(start, end - start); !run.empty();) {
      const auto place = offset + (run.data() - bytes.data());
      run.remove_prefix(check(::pwrite(file.get(), run.data(), run.size(), place), "write a disk"));
    }
    start = end;
  }
}

void make_blank_file(const fs::path& path, Bytes size) {
  ::unlink(path.c_str());
  check(::ftruncate(Fd::open(path, O_WRONLY | O_CREAT).get(), size.count), "make {}", path.string());
}

void dig_holes(const fs::path& path) {
  const auto file = Fd::open(path, O_RDWR);
  // Larger than a page, since thousands of small extents are slower to copy than the zeros between them.
  const std::string zeros(64 << 10, '\0');
  auto block = zeros;
  const auto size = std::ssize(block);
  for (const auto& extent : extents_of(file)) {
    for (auto at = extent.start; at + size <= extent.end; at += size) {
      if (::pread(file.get(), block.data(), size, at) == size && block == zeros) {
        ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, size);
      }
    }
  }
}

Bytes allocated_size(const fs::path& path) {
  struct stat status{};
  return {::stat(path.c_str(), &status) == 0 ? status.st_blocks * 512 : 0};
}

Bytes free_space(const fs::path& path) {
  struct statvfs status{};
  check(::statvfs(path.c_str(), &status), "measure the disk of {}", path.string());
  return {static_cast<std::int64_t>(status.f_bavail * status.f_frsize)};
}

std::optional<Fd> try_lock(const fs::path& path) {
  auto file = open_lock(path);
  if (::flock(file.get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) throw system_error(errno, "lock " + path.string());
  return std::nullopt;
}

Fd wait_for_lock(const fs::path& path) {
  auto file = open_lock(path);
  check(TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)), "lock {}", path.string());
  return file;
}

bool is_locked(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return false;
  if (::flock(file.get(), LOCK_SH | LOCK_NB) < 0) return true;
  // Closing would not be enough: another thread may have forked a copy of the descriptor.
  ::flock(file.get(), LOCK_UN);
  return false;
}

ScratchFolder::ScratchFolder(const fs::path& parent) : path_(parent / ("scratch-" + random_name(12))) {
  make_private_folders(parent);
  // Shuts out abandoned(), which would take a folder that is not yet locked.
  const auto making = wait_for_lock(parent / "scratch.lock");
  check(::mkdir(path_.c_str(), 0700), "make a folder in {}", parent.string());
  lock_ = wait_for_lock(path_);
}

ScratchFolder::~ScratchFolder() {
  if (lock_) remove_tree(path_);
}

std::vector<fs::path> ScratchFolder::abandoned(const fs::path& parent) {
  std::vector<fs::path> folders;
  if (!fs::is_directory(parent)) return folders;
  const auto making = wait_for_lock(parent / "scratch.lock");
  for (const auto& entry : fs::directory_iterator(parent)) {
    if (entry.path().filename().string().starts_with("scratch-") && !is_locked(entry)) folders.push_back(entry);
  }
  return folders;
}

void remove_tree(const fs::path& path) noexcept {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    if (!entry->is_symlink(error) && entry->is_directory(error)) ::chmod(entry->path().c_str(), 0700);
  }
  fs::remove_all(path, error);
}

}  // namespace roost
