#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/id.hpp"
#include "store/bucket.hpp"

namespace roost::store {
namespace {

void copy_bytes(const Fd& from, const Fd& to) {
  ::lseek(from.get(), 0, SEEK_SET);
  std::string buffer(256 << 10, '\0');
  while (const auto size = read_some(from.get(), buffer)) write_all(to.get(), {buffer.data(), size});
}

class FolderBucket final : public Bucket {
 public:
  FolderBucket(fs::path root, const std::string& folder) : root_(std::move(root)), folder_(root_ / folder) {}

  std::string location() const override { return folder_; }

  Task<std::vector<Listing>> list() override {
    return blocking([this] {
      std::vector<Listing> all;
      if (!fs::exists(folder_)) return all;
      for (const auto& left : ScratchFolder::abandoned(partial())) remove_tree(left);
      for (fs::recursive_directory_iterator entry(folder_), end; entry != end; ++entry) {
        struct stat status{};
        if (entry->path() == partial()) entry.disable_recursion_pending();
        if (::stat(entry->path().c_str(), &status) < 0 || !S_ISREG(status.st_mode)) continue;
        all.push_back({entry->path().lexically_relative(folder_), Time(std::chrono::seconds(status.st_mtime))});
      }
      std::ranges::sort(all, {}, &Listing::key);
      return all;
    });
  }

  Task<> get(std::string key, const Fd& file) override {
    return blocking([this, key, &file] { copy_bytes(Fd::open(folder_ / key, O_RDONLY), file); });
  }

  Task<> put(std::string key, const Fd& file) override {
    return blocking([this, key, &file] { place(key, true, [&](const Fd& to) { copy_bytes(file, to); }); });
  }

  Task<bool> put_if_absent(std::string key, std::string bytes) override {
    return blocking(
        [this, key, bytes] { return place(key, false, [&](const Fd& to) { write_all(to.get(), bytes); }); });
  }

  Task<> remove(std::string key) override {
    return blocking([this, key] { fs::remove(folder_ / key); });
  }

  Task<> clear() override {
    return blocking([this] { fs::remove_all(folder_); });
  }

 private:
  fs::path partial() const { return folder_ / ".partial"; }

  template <class Work>
  Task<std::invoke_result_t<Work>> blocking(Work work) const {
    return offload([this, work] {
      try {
        if (!fs::is_directory(root_)) fail(ErrorKind::unavailable, "there is no folder {}", root_.string());
        return work();
      } catch (const fs::filesystem_error& error) {
        throw system_error(error.code().value(), "use " + folder_.string());
      }
    });
  }

  bool place(const std::string& key, bool replaces, const std::function<void(const Fd&)>& fill) const {
    const auto path = folder_ / key;
    make_private_folders(path.parent_path());
    const ScratchFolder scratch(partial());
    const auto fresh = scratch.path() / "object";
    const auto file = Fd::open(fresh, O_WRONLY | O_CREAT);
    fill(file);
    check(::fsync(file.get()), "write {}", path.string());
    const int result = replaces ? ::rename(fresh.c_str(), path.c_str()) : ::link(fresh.c_str(), path.c_str());
    if (result < 0 && errno == EEXIST) return false;
    check(result, "write {}", path.string());
    sync_path(path.parent_path());
    return true;
  }

  fs::path root_;
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Bucket> open_folder_bucket(fs::path root, const std::string& folder) {
  return std::make_unique<FolderBucket>(std::move(root), folder);
}

}  // namespace roost::store
