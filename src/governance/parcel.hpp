#pragma once

// A parcel is a tar archive of plain files, compressed with zstd, which keeps their holes. Its last file, `checksum`,
// is a SHA-256 of the names and contents of all the others.

#include "base/digest.hpp"
#include "base/file.hpp"
#include "base/stream.hpp"

struct archive;

namespace roost::governance {

/// Sends one as it is made, with a megabyte or so in RAM. Without finish(), what was sent is no parcel.
class ParcelWriter {
 public:
  explicit ParcelWriter(ByteSink& sink);
  ParcelWriter(const ParcelWriter&) = delete;
  ParcelWriter& operator=(const ParcelWriter&) = delete;
  ~ParcelWriter();

  Task<> add(std::string name, std::string bytes);

  /// It must not change meanwhile.
  Task<> add_file(std::string name, Fd file);

  /// False if there is none.
  Task<bool> add_file_at(std::string name, fs::path path);

  /// The files below it, but for those that go meanwhile.
  Task<> add_folder(std::string name, fs::path folder);
  Task<> finish();

 private:
  void begin(const std::string& name, std::int64_t size, const std::vector<Extent>& extents);
  void put(std::string_view bytes);
  Task<> send();

  ByteSink& sink_;
  std::string output_;
  Sha256 hash_;
  archive* tar_;
};

/// Blocks. It calls `on_file` with each file's name once that is in `folder`, on disk. Throws `invalid` for what is no
/// parcel, is cut short or was changed.
void unpack_parcel(int input, const fs::path& folder, const std::function<void(const std::string&)>& on_file);

}  // namespace roost::governance
