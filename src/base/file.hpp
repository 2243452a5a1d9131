#pragma once

// Blocking operations on files. On the event loop, call the slow ones through offload().

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace roost {

std::string read_file(const fs::path& path);
std::optional<std::string> read_file_if_present(const fs::path& path);

/// With no promise about a power cut: for the kernel's files and for scratch.
void write_file(const fs::path& path, std::string_view bytes, mode_t mode = 0600);

/// After a power cut, the file is whole: the old one or the new one.
void write_file_durably(const fs::path& path, std::string_view bytes, mode_t mode = 0600);
void remove_durably(const fs::path& path);

/// Flushes a file, or a folder's entries, to the device.
void sync_path(const fs::path& path);

/// Makes a folder and its missing parents, durably, for the owner alone.
void make_private_folders(const fs::path& path);

struct Extent {
  off_t start = 0;
  off_t end = 0;
};

/// The parts of the file that are not holes. It moves the file's position.
std::vector<Extent> extents_of(const Fd& file);

/// Replaces `to`, keeping holes as holes, and sharing blocks where the file system can.
void copy_sparse(const fs::path& from, const fs::path& to);

/// The same, into a file of nothing but holes, which another process may already have mapped.
void fill_sparse(const fs::path& from, const fs::path& to);

/// Into a part of the file that is a hole, which stays one wherever a page of `bytes` is zeros.
void write_sparse(const Fd& file, off_t offset, std::string_view bytes);

/// Replaces the file with one of nothing but holes.
void make_blank_file(const fs::path& path, Bytes size);

/// Turns runs of zeros into holes.
void dig_holes(const fs::path& path);

/// What the file really occupies; 0 if there is none.
Bytes allocated_size(const fs::path& path);
Bytes free_space(const fs::path& path);

/// Takes an exclusive lock, unless someone holds it. It lasts until every copy of the descriptor is closed, also those
/// that child processes inherited, so a crash cannot leave it behind.
std::optional<Fd> try_lock(const fs::path& path);
Fd wait_for_lock(const fs::path& path);
bool is_locked(const fs::path& path);

/// A folder with a unique name in `parent`, removed with its contents on destruction.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent);
  ScratchFolder(ScratchFolder&&) = default;
  ScratchFolder& operator=(ScratchFolder&&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return path_; }

  /// The folders in `parent` whose process died.
  static std::vector<fs::path> abandoned(const fs::path& parent);

 private:
  fs::path path_;
  Fd lock_;
};

/// Removes a tree, also one with folders that their owner may not write to. Failures are ignored.
void remove_tree(const fs::path& path) noexcept;

}  // namespace roost
