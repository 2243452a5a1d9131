#include "image/collection.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.hpp"

namespace roost::image {
namespace {

constexpr std::size_t digest_size = 64;

fs::path marks_of(const ImageStore& store) {
  return store.root() / "collectable";
}

bool is_collectable(const ImageStore& store, const std::string& digest) {
  return ::access((marks_of(store) / digest).c_str(), F_OK) == 0;
}

bool is_writable(const ImageStore& store) {
  return ::access(store.root().c_str(), W_OK) == 0;
}

/// Held while a pin or a name comes, and while the collector decides.
Fd lock(const ImageStore& store) {
  if (::mkdir(marks_of(store).c_str(), 0755) == 0) ::chmod(marks_of(store).c_str(), 0755);
  return wait_for_lock(marks_of(store));
}

/// Only a folder that is missing counts as empty: one that cannot be read may hold pins.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error && error.value() != ENOENT) throw system_error(error.value(), "read " + folder.string());
  return {begin(entries), end(entries)};
}

/// It ends the name of a claim, so that one from a server that has died is known as such.
const std::string& this_run() {
  static const std::string suffix = ".claim-" + random_name(12);
  return suffix;
}

bool is_older(const fs::path& path, Duration age) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && Time(std::chrono::seconds(status.st_mtime)) < now() - age;
}

std::set<std::string> wanted_images(const ImageStore& store) {
  std::set<std::string> wanted;
  for (const auto& image : store.images()) wanted.insert(image.root.sha256);
  for (const auto& home : entries_of(store.root() / "pins")) {
    for (const auto& pin : entries_of(home)) wanted.insert(pin.filename().string().substr(0, digest_size));
  }
  return wanted;
}

/// Running containers stand on the entries of one other kind, and those of another name the harnesses' volumes.
bool is_spare(const ImageStore& store, const fs::path& made, const std::string& inputs, Duration unused_for) {
  const auto name = made.filename().string();
  const auto kind = name.substr(0, name.find('-'));
  if (kind != "template" && kind != "disk" && kind != "initramfs" && kind != "kvm") return false;
  constexpr std::string_view label = "; image ";
  const auto image = inputs.find(label);
  return is_older(made, unused_for) ||
         (image != std::string::npos && !store.contains({inputs.substr(image + label.size(), digest_size)}));
}

void collect_images(const ImageStore& store, Collected& collected) {
  if (!is_writable(store) || entries_of(marks_of(store)).empty()) return;
  // Freeing a large file's blocks takes a while, so they are held until the lock is gone.
  std::vector<Fd> removed;
  const auto held = lock(store);
  const auto wanted = wanted_images(store);
  for (const auto& mark : entries_of(marks_of(store))) {
    const Digest digest{mark.filename()};
    if (wanted.contains(digest.sha256)) continue;
    if (store.contains(digest)) {
      const auto blob = store.path(digest);
      removed.push_back(Fd::open(blob, O_RDONLY));
      collected.size += allocated_size(blob);
      ++collected.images;
      remove_durably(blob);
    }
    remove_durably(mark);
  }
}

void collect_made(const ImageStore& store, const ImageStore& cache, Duration unused_for, Collected& collected) {
  for (const auto& made : entries_of(cache.root() / "made")) {
    const auto inputs = cache.root() / "inputs" / made.filename();
    if (!is_spare(store, made, read_file_if_present(inputs).value_or(""), unused_for)) continue;
    for (const auto& file : entries_of(made)) collected.size += allocated_size(file);
    ++collected.templates;
    cache.discard(made);
    ::unlink(inputs.c_str());
  }
}

}  // namespace

Pins::Pins(const ImageStore& store, const fs::path& home) : store_(store), home_(home) {}

/// Homes in two containers can have one path, and a copy of a home has the same contents.
fs::path Pins::folder() const {
  struct stat status{};
  check(::stat(home_.c_str(), &status), "inspect {}", home_.string());
  return store_.root() / "pins" /
         sha256(fmt::format("{} {}", fs::canonical(home_).string(), status.st_ino)).substr(0, 16);
}

void Pins::write(const std::string& name) const {
  const auto pins = folder();
  for (const auto& level : {pins.parent_path(), pins}) {
    if (::mkdir(level.c_str(), 0755) < 0) continue;
    ::chmod(level.c_str(), 0755);
    sync_path(level.parent_path());
  }
  if (::access(pins.c_str(), W_OK) < 0) {
    fail(ErrorKind::forbidden, "to use a volume, or a built or imported image, this home must be able to write in {}",
         pins.parent_path().string());
  }
  write_file(pins / name, home_.string() + "\n", 0644);
  sync_path(pins);
}

void Pins::claim(const Digest& image, const std::string& holder) const {
  // In this order, since the collector removes the blob first and the mark last.
  if (!is_collectable(store_, image.sha256) && store_.contains(image)) return;
  const auto held = lock(store_);
  store_.path(image);
  write(fmt::format("{}.{}{}", image.sha256, holder, this_run()));
}

Digest Pins::add_image(const fs::path& file, const std::string& holder) const {
  Digest digest{sha256_of_file(file)};
  check(::chmod(file.c_str(), 0444), "protect {}", file.string());
  sync_path(file);
  const auto held = lock(store_);
  write(fmt::format("{}.{}{}", digest.sha256, holder, this_run()));
  if (store_.contains(digest)) return digest;
  write_file(marks_of(store_) / digest.sha256, "", 0644);
  sync_path(marks_of(store_));
  fs::rename(file, store_.root() / "blobs" / digest.sha256);
  sync_path(store_.root() / "blobs");
  return digest;
}

void Pins::settle(const Digest& image, const std::string& holder) const {
  if (!is_collectable(store_, image.sha256)) return;
  const auto held = lock(store_);
  const auto pin = (folder() / fmt::format("{}.{}", image.sha256, holder)).string();
  ::rename((pin + this_run()).c_str(), pin.c_str());
}

std::vector<fs::path> Pins::settled() const {
  auto pins = entries_of(folder());
  // A claim whose machine was never made is not settled by anyone. No build takes this long.
  std::erase_if(pins, [](const fs::path& pin) { return pin.string().ends_with(this_run()) && !is_older(pin, 24h); });
  return pins;
}

void Pins::replace(const std::vector<fs::path>& settled, const std::set<std::string>& needed) const {
  if (entries_of(marks_of(store_)).empty()) return;
  const auto held = lock(store_);
  for (const auto& digest : needed) {
    if (is_collectable(store_, digest) && !fs::exists(folder() / digest)) write(digest);
  }
  for (const auto& pin : settled) {
    if (!needed.contains(pin.filename())) ::unlink(pin.c_str());
  }
}

Collected collect(const ImageStore& store, const ImageStore& cache, Duration unused_for) {
  Collected collected;
  collect_images(store, collected);
  collect_made(store, cache, unused_for, collected);
  return collected;
}

void name_image(const ImageStore& store, const Image& image) {
  const auto held = lock(store);
  store.publish(image);
}

bool remove_name(const ImageStore& store, const std::string& name) {
  const auto held = lock(store);
  if (!store.find_image(name)) return false;
  for (const char* ending : {".built.json", ".image.json"})
    ::unlink((store.root() / "names" / (name + ending)).c_str());
  sync_path(store.root() / "names");
  return true;
}

}  // namespace roost::image
