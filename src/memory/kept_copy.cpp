#include "memory/kept_copy.hpp"

#include <fcntl.h>

#include "base/file.hpp"
#include "image/archive.hpp"

namespace roost::memory {
namespace {

/// Far more than Kept takes from one machine.
constexpr Bytes largest_archive = mebibytes(4096);

}  // namespace

struct KeptCopy::Index {
  std::string files;
  std::optional<std::string> disk;

  BOOST_DESCRIBE_CLASS(Index, (), (files, disk), (), ())
};

store::Chunks KeptCopy::chunks_of(const std::string& id, std::string_view part) const {
  return {buckets_, {fmt::format("{}/{}/{}", locker_.folder, id, part), locker_.key}};
}

/// It is empty. The vault's own is not used, since that is cleared whenever the vault opens.
fs::path KeptCopy::scratch_folder() const {
  const auto folder = folder_.parent_path() / "kept-scratch";
  remove_tree(folder);
  make_private_folders(folder);
  return folder;
}

Task<> KeptCopy::sync() {
  const auto turn = co_await turn_.lock();
  co_await settle();
}

Task<> KeptCopy::change(std::string id, std::function<void()> work) {
  const auto turn = co_await turn_.lock();
  co_await settle();
  unsent_.insert(std::move(id));
  co_await offload(work);
  co_await settle();
}

Task<bool> KeptCopy::remove(std::string id) {
  const auto turn = co_await turn_.lock();
  const auto bucket = buckets_(locker_.folder + "/" + id);
  const bool is_stored = !(co_await bucket->list()).empty();
  if (!is_stored && !fs::exists(folder_ / id)) co_return false;
  unsent_.insert(id);
  co_await offload([&] { remove_tree(folder_ / id); });
  co_await send(id);
  unsent_.erase(id);
  co_return true;
}

Task<> KeptCopy::erase() {
  const auto turn = co_await turn_.lock();
  is_fetched_ = true;
  unsent_.clear();
  const auto bucket = buckets_(locker_.folder);
  co_await bucket->clear();
}

Task<> KeptCopy::settle() {
  try {
    if (!is_fetched_) co_await fetch_all();
    is_fetched_ = true;
    for (; !unsent_.empty(); unsent_.erase(unsent_.begin())) co_await send(*unsent_.begin());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    fail(ErrorKind::unavailable, "kept work needs the object store: {}", error.what());
  }
}

/// A crash may have cut a send short. So what is here already is sent again, and chunks with no index go.
Task<> KeptCopy::fetch_all() {
  std::error_code has_none;
  for (const auto& entry : fs::directory_iterator(folder_, has_none)) unsent_.insert(entry.path().filename());
  const auto bucket = buckets_(locker_.folder);
  std::map<std::string, bool> stored;
  for (const auto& object : co_await bucket->list()) {
    const auto id = object.key.substr(0, object.key.find('/'));
    if (!id.empty() && !id.starts_with('.')) stored[id] |= object.key == id + "/index";
  }
  for (const auto& [id, has_index] : stored) {
    if (!has_index) unsent_.insert(id);
    try {
      if (!unsent_.contains(id)) co_await fetch(id);
    } catch (const Error& error) {
      fail(error.kind(), "{}. If that lasts, `roost memory kept {} --rm` gives it up", error.what(), printable(id, 40));
    }
  }
}

Task<> KeptCopy::fetch(std::string id) {
  const auto bucket = buckets_(locker_.folder);
  const auto index = decode<Index>(co_await store::get_bytes(*bucket, id + "/index"));
  const auto scratch = co_await offload([&] { return ScratchFolder(scratch_folder()); });
  const auto tar = scratch.path() / "tar";
  const auto draft = scratch.path() / "draft";
  make_private_folders(draft);
  auto files = chunks_of(id, "files");
  auto disk = chunks_of(id, "disk");
  co_await files.unpack(index.files, tar);
  if (index.disk) co_await disk.unpack(*index.disk, draft / "disk");
  co_await trim(id, index);
  co_await offload([&] {
    image::unpack_tar(Fd::open(tar, O_RDONLY).get(), draft, largest_archive);
    // What is in the folder replaces the store's copy, so a power cut must not leave it there in part.
    for (const auto& entry : fs::recursive_directory_iterator(draft)) sync_path(entry);
    sync_path(draft);
    make_private_folders(folder_);
    fs::rename(draft, folder_ / id);
    sync_path(folder_);
  });
}

/// The index changes first, so a crash leaves the old work or the new one whole.
Task<> KeptCopy::send(std::string id) {
  const auto bucket = buckets_(locker_.folder + "/" + id);
  const auto place = folder_ / id;
  if (!fs::exists(place)) {
    co_await bucket->remove("index");
    co_return co_await bucket->clear();
  }
  const auto scratch = co_await offload([&] { return ScratchFolder(scratch_folder()); });
  const auto tar = scratch.path() / "tar";
  co_await offload([&] {
    image::pack_tar(place, Fd::open(tar, O_WRONLY | O_CREAT).get(),
                    [](const fs::path& name) { return name == "disk"; });
  });
  auto files = chunks_of(id, "files");
  auto disk = chunks_of(id, "disk");
  Index index{(co_await files.pack(tar)).manifest};
  if (fs::exists(place / "disk")) index.disk = (co_await disk.pack(place / "disk")).manifest;
  co_await store::put_bytes(*bucket, "index", encode(index));
  co_await trim(id, index);
}

Task<> KeptCopy::trim(std::string id, Index index) {
  auto files = chunks_of(id, "files");
  auto disk = chunks_of(id, "disk");
  const auto disk_bucket = buckets_(fmt::format("{}/{}/disk", locker_.folder, id));
  co_await files.keep_only(index.files);
  co_await (index.disk ? disk.keep_only(*index.disk) : disk_bucket->clear());
}

}  // namespace roost::memory
