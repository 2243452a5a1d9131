#include "store/objects.hpp"

#include "base/file.hpp"

namespace roost::store {

Task<> ObjectStore::put(std::string key, std::string_view bytes) const {
  return offload([path = folder_ / std::move(key), bytes] {
    make_private_folders(path.parent_path());
    write_file_durably(path, bytes);
  });
}

Task<std::string> ObjectStore::get(std::string key) const {
  return offload([path = folder_ / std::move(key)] { return read_file(path); });
}

Task<> ObjectStore::remove_all(std::string prefix) const {
  return offload([path = folder_ / std::move(prefix)] { fs::remove_all(path); });
}

}  // namespace roost::store
