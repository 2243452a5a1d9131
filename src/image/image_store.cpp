#include "image/image_store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.hpp"

namespace roost::image {
namespace {

/// The store's own folder decides who may look in. A VMM runs as another user, and is handed single files.
void make_shared_folder(const fs::path& root, const fs::path& folder) {
  make_private_folders(root);
  if (::mkdir(folder.c_str(), 0755) == 0) ::chmod(folder.c_str(), 0755);
}

void settle(const fs::path& file) {
  const bool runs = (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
  check(::chmod(file.c_str(), runs ? 0555 : 0444), "protect {}", file.string());
  sync_path(file);
}

void move_in(const fs::path& root, const fs::path& from, const fs::path& to) {
  make_shared_folder(root, to.parent_path());
  fs::rename(from, to);
  sync_path(to.parent_path());
}

template <class Record>
std::optional<Record> read_name(const fs::path& file) {
  const auto text = read_file_if_present(file);
  return text ? std::optional(decode<Record>(*text)) : std::nullopt;
}

void write_name(const fs::path& root, const std::string& file, const std::string& text) {
  make_shared_folder(root, root / "names");
  write_file_durably(root / "names" / file, text, 0644);
}

}  // namespace

void check_name(std::string_view name, std::string_view noun) {
  if (name.empty() || name.size() > 63 || name[0] == '.' || name[0] == '-' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string_view::npos) {
    fail(ErrorKind::invalid, "'{}' cannot name {}: use up to 63 lower-case letters, digits, '.', '_' and '-'",
         printable(name, 70), noun);
  }
}

fs::path ImageStore::blob_path(const Digest& digest) const {
  return root_ / "blobs" / digest.sha256;
}

bool ImageStore::contains(const Digest& digest) const {
  return ::access(blob_path(digest).c_str(), R_OK) == 0;
}

fs::path ImageStore::path(const Digest& digest) const {
  if (contains(digest)) return blob_path(digest);
  fail(ErrorKind::unavailable, "the image store {} lacks {}; set ROOST_IMAGES to the store that has it", root_.string(),
       digest.sha256);
}

Digest ImageStore::add(const fs::path& file) const {
  Digest digest{sha256_of_file(file)};
  if (!contains(digest)) {
    settle(file);
    move_in(root_, file, blob_path(digest));
  }
  return digest;
}

void ImageStore::copy_from(const ImageStore& other, const Digest& digest) const {
  if (contains(digest)) return;
  const auto folder = scratch();
  const auto copy = folder.path() / "blob";
  if (::link(other.path(digest).c_str(), copy.c_str()) < 0) copy_sparse(other.path(digest), copy);
  settle(copy);
  move_in(root_, copy, blob_path(digest));
}

std::optional<Image> ImageStore::find_image(const std::string& name) const {
  check_name(name, "an image");
  const auto built = read_name<Image>(root_ / "names" / (name + ".built.json"));
  return built ? built : read_name<Image>(root_ / "names" / (name + ".image.json"));
}

std::vector<Image> ImageStore::images() const {
  std::vector<Image> found;
  if (!fs::exists(root_ / "names")) return found;
  for (const auto& entry : fs::directory_iterator(root_ / "names")) {
    const auto file = entry.path().string();
    if (!file.ends_with(".image.json") && !file.ends_with(".built.json")) continue;
    if (auto image = read_name<Image>(entry)) found.push_back(std::move(*image));
  }
  std::ranges::sort(found, {}, &Image::name);
  return found;
}

std::optional<Kernel> ImageStore::find_kernel() const {
  return read_name<Kernel>(root_ / "names" / "kernel.json");
}

void ImageStore::publish(const Image& image) const {
  // A release that leaves no pins reads only the first ending, so it cannot come to need an image that is collected.
  write_name(root_, image.name + (image.recipe > 0 ? ".image.json" : ".built.json"), encode(image));
}

void ImageStore::publish(const Kernel& kernel) const {
  write_name(root_, "kernel.json", encode(kernel));
}

void ImageStore::remove_abandoned_scratch() const {
  for (const auto& folder : ScratchFolder::abandoned(root_ / "scratch")) remove_tree(folder);
}

fs::path ImageStore::lock_path(const std::string& name) const {
  make_private_folders(root_ / "locks");
  return root_ / "locks" / name;
}

fs::path ImageStore::place_of(const std::string& kind, const std::string& inputs) const {
  return root_ / "made" / (kind + "-" + sha256(inputs).substr(0, 32));
}

Task<fs::path> ImageStore::make(std::string kind, std::string inputs, Fill fill) const {
  const auto made = place_of(kind, inputs);
  const auto name = made.filename().string();
  const auto exists = [&] { return ::access(made.c_str(), F_OK) == 0; };
  // The collector goes by the time of the last use.
  ::utimensat(AT_FDCWD, made.c_str(), nullptr, 0);
  if (exists()) co_return made;

  // Polled, because a pool thread that waited for it could not be cancelled.
  std::optional<Fd> lock;
  while (!(lock = try_lock(lock_path(name)))) co_await sleep_for(20ms);
  if (exists()) co_return made;

  const auto folder = scratch();
  const auto draft = folder.path() / "draft";
  make_private_folders(draft);
  co_await fill(draft);
  co_await offload([&] {
    for (const auto& entry : fs::directory_iterator(draft)) {
      if (entry.is_regular_file()) settle(entry);
    }
    ::chmod(draft.c_str(), 0755);
    sync_path(draft);
    ::utimensat(AT_FDCWD, draft.c_str(), nullptr, 0);
    make_shared_folder(root_, root_ / "inputs");
    write_file(root_ / "inputs" / name, inputs, 0644);
    move_in(root_, draft, made);
  });
  co_return made;
}

void ImageStore::discard(const fs::path& made) const {
  std::error_code already_gone;
  fs::rename(made, scratch().path() / "discarded", already_gone);
}

}  // namespace roost::image
