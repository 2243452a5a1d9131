#include "memory/kept.hpp"

#include "base/digest.hpp"
#include "base/file.hpp"
#include "memory/screening.hpp"

namespace roost::memory {
namespace {

/// For each machine, so that one that is refused again and again cannot fill the host's disk.
constexpr Bytes most_bytes = mebibytes(256);
constexpr Bytes block{4096};

bool is_id(const std::string& text) {
  return !text.empty() && text.find_first_of(std::string("./\0", 3)) == std::string::npos;
}

/// False if a file is where one of its folders would be, or a folder where it would be.
bool has_room_for(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  return !error && !fs::is_directory(file);
}

}  // namespace

Task<> Kept::sync() const {
  if (copy_) co_await copy_->sync();
}

Task<> Kept::change(std::string id, std::function<void()> work) const {
  if (copy_) co_return co_await copy_->change(std::move(id), std::move(work));
  co_await offload(work);
}

Task<> Kept::remove(std::string id) const {
  if (copy_ && is_id(id) && co_await copy_->remove(id)) co_return;
  co_await offload([&] { remove_tree(place_of(id)); });
}

Task<> Kept::erase_copy() const {
  if (copy_) co_await copy_->erase();
}

void Kept::note(const std::string& id, const std::string& reason) const {
  make_private_folders(folder_ / id / "files");
  write_file_durably(folder_ / id / "about.json", encode(KeptWork{id, reason, now()}));
}

void Kept::keep_files(const std::string& id, const Repository& repository, const std::vector<Change>& changes,
                      const std::string& reason) const {
  note(id, reason);
  const auto files = folder_ / id / "files";
  Bytes total;
  for (const auto& entry : fs::recursive_directory_iterator(files)) total += allocated_size(entry.path());
  for (const auto& [path, before, after] : changes) {
    if (!after || after->is_folder() || after->mode == Mode::submodule) continue;
    auto file = files / path;
    if (path_fault(path) || !has_room_for(file)) file = files / ("oddly named " + sha256(path).substr(0, 8));
    total += repository.size_of(after->id) + block - allocated_size(file);
    if (total > most_bytes)
      fail(ErrorKind::too_large, "it is over {}, which is too much to keep", to_string(most_bytes));
    write_file_durably(file, repository.blob(after->id));
  }
}

void Kept::keep_disk(const std::string& id, const fs::path& disk, const std::string& reason) const {
  note(id, reason);
  fs::rename(disk, folder_ / id / "disk");
  sync_path(folder_ / id);
}

std::vector<KeptWork> Kept::list() const {
  std::vector<KeptWork> all;
  std::error_code has_none;
  for (const auto& entry : fs::directory_iterator(folder_, has_none)) {
    const auto about = read_file_if_present(entry.path() / "about.json");
    if (!about) continue;
    auto& one = all.emplace_back(decode<KeptWork>(*about));
    one.files = paths_of(one.id);
    one.files.resize(std::min<std::size_t>(one.files.size(), 100));
    if (fs::exists(entry.path() / "disk")) one.disk = entry.path() / "disk";
  }
  std::ranges::sort(all, std::greater(), &KeptWork::time);
  return all;
}

bool Kept::has(const std::string& id) const {
  return is_id(id) && fs::exists(folder_ / id / "about.json");
}

fs::path Kept::place_of(const std::string& id) const {
  if (has(id)) return folder_ / id;
  fail(ErrorKind::not_found, "nothing is kept as '{}'; `roost memory kept` lists what is", printable(id, 40));
}

fs::path Kept::files_of(const std::string& id) const {
  return place_of(id) / "files";
}

std::vector<std::string> Kept::paths_of(const std::string& id) const {
  std::vector<std::string> paths;
  const auto files = files_of(id);
  for (const auto& entry : fs::recursive_directory_iterator(files)) {
    if (entry.is_regular_file()) paths.push_back(entry.path().lexically_relative(files));
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace roost::memory
