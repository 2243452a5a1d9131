#include "governance/parcel.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::governance {
namespace {

constexpr const char* checksum_name = "checksum";
constexpr off_t block_size = 1 << 20;
constexpr std::int64_t largest_file = 8LL << 40;

template <class Status>
Status require(archive* handle, Status status) {
  if (status >= ARCHIVE_WARN) return status;
  const char* reason = archive_error_string(handle);
  fail(ErrorKind::invalid, "the archive is damaged or cut short, or is none: {}",
       printable(reason != nullptr ? reason : ""));
}

// Beside the bytes, the hash covers what says where they go.

std::string heading(std::string_view name, std::int64_t size) {
  return fmt::format("\n{} {} {}\n", name.size(), name, size);
}

std::string jump_to(std::int64_t offset) {
  return fmt::format("\n@{}\n", offset);
}

fs::path place_of(archive_entry* entry, const fs::path& folder) {
  const fs::path name = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr || !name.has_filename() ||
      name.is_absolute() || name != name.lexically_normal() || *name.begin() == ".." || name == ".") {
    fail(ErrorKind::invalid, "Roost did not write this archive: it has the entry '{}'", printable(name.string(), 200));
  }
  return folder / name;
}

void unpack_file(archive* tar, std::int64_t size, const fs::path& path, Sha256& hash) {
  const auto require_within = [&](std::int64_t number, std::int64_t most) {
    if (number >= 0 && number <= most) return;
    fail(ErrorKind::invalid, "the archive is damaged: '{}' has an impossible size",
         printable(path.filename().string()));
  };
  require_within(size, largest_file);
  make_private_folders(path.parent_path());
  const auto file = Fd::open(path, O_WRONLY | O_CREAT | O_EXCL);
  check(::ftruncate(file.get(), size), "write {}", path.string());
  const void* data = nullptr;
  std::size_t count = 0;
  for (la_int64_t offset = 0, end = 0;
       require(tar, archive_read_data_block(tar, &data, &count, &offset)) != ARCHIVE_EOF;) {
    if (count == 0) continue;
    require_within(offset, size - static_cast<std::int64_t>(count));
    if (offset != end) hash.add(jump_to(offset));
    const std::string_view bytes(static_cast<const char*>(data), count);
    hash.add(bytes);
    check(::lseek(file.get(), offset, SEEK_SET), "write {}", path.string());
    write_all(file.get(), bytes);
    end = offset + std::ssize(bytes);
  }
  check(::fsync(file.get()), "flush {}", path.string());
  sync_path(path.parent_path());
}

}  // namespace

ParcelWriter::ParcelWriter(ByteSink& sink) : sink_(sink), tar_(archive_write_new()) {
  const auto append = [](archive* /*tar*/, void* output, const void* data, std::size_t size) {
    static_cast<std::string*>(output)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  archive_write_set_format_pax_restricted(tar_);
  archive_write_add_filter_zstd(tar_);
  archive_write_set_bytes_in_last_block(tar_, 1);
  archive_write_open(tar_, &output_, nullptr, append, nullptr);
}

ParcelWriter::~ParcelWriter() {
  // Or it would fill up a file that was left halfway, with zeros.
  archive_write_fail(tar_);
  // Once it has failed, only this frees its buffers.
  archive_write_close(tar_);
  archive_write_free(tar_);
}

void ParcelWriter::begin(const std::string& name, std::int64_t size, const std::vector<Extent>& extents) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), S_IFREG | 0600);
  archive_entry_set_mtime(entry.get(), (now() - Time()) / 1s, 0);
  archive_entry_set_size(entry.get(), size);
  for (const auto [start, end] : extents) archive_entry_sparse_add_entry(entry.get(), start, end - start);
  if (extents.empty() && size > 0) archive_entry_sparse_add_entry(entry.get(), size, 0);
  require(tar_, archive_write_header(tar_, entry.get()));
  hash_.add(heading(name, size));
}

void ParcelWriter::put(std::string_view bytes) {
  if (!bytes.empty()) require(tar_, archive_write_data(tar_, bytes.data(), bytes.size()));
}

Task<> ParcelWriter::send() {
  if (!output_.empty()) co_await sink_.write(std::exchange(output_, {}));
}

Task<> ParcelWriter::add(std::string name, std::string bytes) {
  co_await offload([&] {
    begin(name, std::ssize(bytes), {{0, std::ssize(bytes)}});
    hash_.add(bytes);
    put(bytes);
  });
  co_await send();
}

Task<> ParcelWriter::add_file(std::string name, Fd file) {
  const auto size = check(::lseek(file.get(), 0, SEEK_END), "measure {}", name);
  const auto extents = co_await offload([&] {
    auto found = extents_of(file);
    begin(name, size, found);
    return found;
  });
  std::string buffer(std::min(size, block_size), '\0');
  off_t at = 0;
  // The library wants bytes for a hole too, and drops them unread.
  const auto skip_to = [&](off_t offset) {
    for (; at < offset; at += std::min(offset - at, block_size)) put(std::string_view(buffer).substr(0, offset - at));
  };
  const auto copy_block = [&](const Extent& extent) {
    if (at < extent.start) hash_.add(jump_to(extent.start));
    skip_to(extent.start);
    const auto count =
        check(::pread(file.get(), buffer.data(), std::min(extent.end - at, block_size), at), "read {}", name);
    if (count == 0) fail(ErrorKind::internal, "{} shrank while it was copied", name);
    const std::string_view bytes(buffer.data(), count);
    hash_.add(bytes);
    put(bytes);
    at += count;
  };
  for (const auto& extent : extents) {
    while (at < extent.end) {
      co_await offload([&] { copy_block(extent); });
      co_await send();
    }
  }
  co_await offload([&] { skip_to(size); });
}

Task<bool> ParcelWriter::add_file_at(std::string name, fs::path path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) co_return false;
  check(file.get(), "open {}", path.string());
  co_await add_file(std::move(name), std::move(file));
  co_return true;
}

Task<> ParcelWriter::add_folder(std::string name, fs::path folder) {
  const auto files = co_await offload([&] {
    std::vector<fs::path> found;
    std::error_code error;
    std::error_code is_gone;
    for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      if (entry->is_regular_file(is_gone)) found.push_back(entry->path());
    }
    if (error && error.value() != ENOENT) throw system_error(error.value(), "read " + folder.string());
    return found;
  });
  for (const auto& file : files) co_await add_file_at(name / file.lexically_relative(folder), file);
}

Task<> ParcelWriter::finish() {
  const auto checksum = to_hex(std::exchange(hash_, Sha256()).finish());
  co_await add(checksum_name, checksum);
  co_await offload([&] { require(tar_, archive_write_close(tar_)); });
  co_await send();
}

void unpack_parcel(int input, const fs::path& folder, const std::function<void(const std::string&)>& on_file) {
  const std::unique_ptr<archive, decltype(&archive_free)> tar(archive_read_new(), archive_free);
  archive_read_support_filter_zstd(tar.get());
  archive_read_support_format_tar(tar.get());
  require(tar.get(), archive_read_open_fd(tar.get(), input, block_size));
  Sha256 hash;
  for (archive_entry* entry = nullptr;
       require(tar.get(), archive_read_next_header(tar.get(), &entry)) != ARCHIVE_EOF;) {
    const auto path = place_of(entry, folder);
    const std::string name = archive_entry_pathname(entry);
    if (name == checksum_name) {
      std::string given(64, '\0');
      require(tar.get(), archive_read_data(tar.get(), given.data(), given.size()));
      if (given == to_hex(hash.finish())) return;
      fail(ErrorKind::invalid, "the archive is damaged: its checksum does not match");
    }
    hash.add(heading(name, archive_entry_size(entry)));
    unpack_file(tar.get(), archive_entry_size(entry), path, hash);
    on_file(name);
  }
  fail(ErrorKind::invalid, "the archive is cut short, or Roost did not write it: it has no checksum");
}

}  // namespace roost::governance
