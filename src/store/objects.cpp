#include "store/objects.hpp"

#include <fcntl.h>

#include "base/file.hpp"

namespace roost::store {
namespace {

/// Every key begins with it.
const std::string top = "sessions";

std::string below_top(const std::string& key) {
  return key.substr(top.size() + 1);
}

}  // namespace

Bucket& ObjectStore::bucket() const {
  if (!bucket_) bucket_ = shared_(top);
  return *bucket_;
}

Task<> ObjectStore::open() const {
  if (!shared_ || !fs::exists(folder_ / top)) co_return;
  for (const auto& entry : fs::recursive_directory_iterator(folder_ / top)) {
    if (!entry.is_regular_file()) continue;
    const auto file = Fd::open(entry, O_RDONLY);
    co_await bucket().put(entry.path().lexically_relative(folder_ / top), file);
  }
  co_await offload([&] { fs::remove_all(folder_ / top); });
}

Task<> ObjectStore::put(std::string key, std::string_view bytes) const {
  if (shared_) return put_bytes(bucket(), below_top(key), bytes);
  return offload([path = folder_ / std::move(key), bytes] {
    make_private_folders(path.parent_path());
    write_file_durably(path, bytes);
  });
}

Task<std::string> ObjectStore::get(std::string key) const {
  if (shared_) return get_bytes(bucket(), below_top(key));
  return offload([path = folder_ / std::move(key)] { return read_file(path); });
}

Task<fs::path> ObjectStore::gather(std::string prefix, fs::path scratch) const {
  if (!shared_) co_return folder_ / prefix;
  const auto own = shared_(prefix);
  for (const auto& object : co_await own->list()) {
    make_private_folders((scratch / object.key).parent_path());
    const auto file = Fd::open(scratch / object.key, O_WRONLY | O_CREAT | O_TRUNC);
    co_await own->get(object.key, file);
  }
  co_return scratch;
}

Task<> ObjectStore::remove_all(std::string prefix) const {
  if (!shared_) co_return co_await offload([&] { fs::remove_all(folder_ / prefix); });
  const auto own = shared_(prefix);
  co_await own->clear();
}

}  // namespace roost::store
