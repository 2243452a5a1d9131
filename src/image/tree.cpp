#include "image/tree.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::image {
namespace {

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;
using Names = std::vector<std::string>;

constexpr std::int64_t block_size = 256 << 10;
constexpr std::int64_t most_entries = 1'000'000;
constexpr Bytes most_described = mebibytes(128);
constexpr std::size_t most_depth = 256;
constexpr std::size_t most_attribute_bytes = 1024;
constexpr std::string_view whiteout = ".wh.";

template <class Status>
Status require(const Archive& handle, Status status) {
  if (status >= ARCHIVE_WARN) return status;
  const char* reason = archive_error_string(handle.get());
  fail(archive_errno(handle.get()) == ENOSPC ? ErrorKind::no_space : ErrorKind::invalid, "cannot use the archive: {}",
       printable(reason != nullptr ? reason : "it is damaged"));
}

[[noreturn]] void refuse(std::string_view path, std::string_view why) {
  fail(ErrorKind::invalid, "the archive's entry '{}' {}", printable(path, 200), why);
}

Names names_in(std::string_view path) {
  auto names = split(path, '/');
  std::erase(names, ".");
  return names;
}

std::shared_ptr<Node> new_folder() {
  return std::make_shared<Node>(Node{.mode = S_IFDIR | 0755});
}

/// A machine has 65,536 ids, and the next is the host's root.
uid_t within_machine(std::int64_t id) {
  return id >= 0 && id < 65536 ? static_cast<uid_t>(id) : 65534;
}

/// Others could steer the overlay that the image becomes a part of.
std::map<std::string, std::string> harmless_attributes(archive_entry* entry) {
  std::map<std::string, std::string> attributes;
  const char* key = nullptr;
  const void* value = nullptr;
  std::size_t total = 0;
  archive_entry_xattr_reset(entry);
  for (std::size_t size = 0; archive_entry_xattr_next(entry, &key, &value, &size) == ARCHIVE_OK;) {
    const std::string name = key;
    const bool is_harmless =
        name == "security.capability" || (name.starts_with("user.") && !name.starts_with("user.overlay."));
    const auto cost = name.size() + size + 8;
    if (!is_harmless || name.size() > 255 || attributes.contains(name) || total + cost > most_attribute_bytes) continue;
    total += cost;
    attributes[name] = size > 0 ? std::string(static_cast<const char*>(value), size) : "";
  }
  return attributes;
}

void remove_older(Node& folder, int layer) {
  std::erase_if(folder.children, [&](const auto& child) { return child.second->layer < layer; });
  for (const auto& [name, child] : folder.children) remove_older(*child, layer);
}

void pack_node(const Archive& tar, const Tree& tree, const Selection& selection, const std::string& path,
               const Node& node) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), (node.mode & S_IFMT) | selection.mode.value_or(node.mode & 07777));
  archive_entry_set_uid(entry.get(), selection.user);
  archive_entry_set_gid(entry.get(), selection.group);
  archive_entry_set_mtime(entry.get(), node.time, 0);
  archive_entry_set_size(entry.get(), node.size);
  if (S_ISLNK(node.mode)) archive_entry_copy_symlink(entry.get(), node.target.c_str());
  require(tar, archive_write_header(tar.get(), entry.get()));
  for (std::int64_t at = 0; at < node.size; at += block_size) {
    const auto bytes = tree.read(node, at, std::min(block_size, node.size - at));
    require(tar, archive_write_data(tar.get(), bytes.data(), bytes.size()));
  }
  for (const auto& [name, child] : node.children) {
    pack_node(tar, tree, selection, fmt::format("{}/{}", path, name), *child);
  }
}

}  // namespace

class Tree::Unpacker {
 public:
  Unpacker(Tree& tree, const fs::path& file, Whiteouts whiteouts)
      : tree_(tree),
        whiteouts_(whiteouts),
        packed_{static_cast<std::int64_t>(fs::file_size(file))},
        allowance_(mebibytes(256).count + 100 * packed_.count) {
    archive_read_support_filter_gzip(tar_.get());
    archive_read_support_filter_zstd(tar_.get());
    archive_read_support_format_tar(tar_.get());
    archive_read_support_format_empty(tar_.get());
    require(tar_, archive_read_open_filename(tar_.get(), file.c_str(), block_size));
  }

  void run() {
    archive_entry* entry = nullptr;
    while (require(tar_, archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF) {
      if (archive_entry_pathname(entry) == nullptr) fail(ErrorKind::invalid, "the archive has an entry with no name");
      path_ = archive_entry_pathname(entry);
      charge(archive_entry_size(entry), std::ssize(path_));
      add(entry);
    }
  }

 private:
  /// A sparse file counts in full.
  void charge(std::int64_t contents, std::int64_t description) {
    unpacked_ += std::clamp<std::int64_t>(contents, 0, allowance_) + 512;
    tree_.described_ += description;
    if (contents < 0 || unpacked_ > allowance_ || archive_filter_bytes(tar_.get(), 0) > allowance_) {
      fail(ErrorKind::too_large, "the archive is refused as a bomb: {} of it would unpack to more than {}",
           to_string(packed_), to_string(Bytes{allowance_}));
    }
    if (tree_.spooled_ + contents > tree_.room_.count) {
      fail(ErrorKind::too_large, "the archive holds more than the {} that there is room for", to_string(tree_.room_));
    }
    if (++tree_.entries_ > most_entries || tree_.described_ > most_described.count) {
      fail(ErrorKind::too_large, "the archive is refused as a bomb: it has more than {} entries, or {} of names",
           most_entries, to_string(most_described));
    }
  }

  Names checked_names(std::string_view path) const {
    auto names = names_in(path);
    if (std::ranges::count(names, "..") > 0) refuse(path_, "leads out of its folder");
    if (names.size() > most_depth || std::ranges::any_of(names, [](const auto& name) { return name.size() > 255; }))
      refuse(path_, "has too long a path");
    return names;
  }

  Node& enter(const Names& names) {
    auto* folder = tree_.root_.get();
    for (const auto& name : names) {
      auto& child = folder->children[name];
      if (!child) {
        child = new_folder();
        charge(0, 0);
      }
      if (!S_ISDIR(child->mode)) refuse(path_, S_ISLNK(child->mode) ? "leads through a link" : "lies inside a file");
      folder = child.get();
      folder->layer = tree_.layer_;
    }
    return *folder;
  }

  std::shared_ptr<Node> linked_to(std::string_view target) const {
    auto node = tree_.root_;
    for (const auto& name : checked_names(target)) {
      const auto child = node->children.find(name);
      if (child == node->children.end()) refuse(path_, "is a hard link that leads out of the archive");
      node = child->second;
    }
    if (S_ISDIR(node->mode)) refuse(path_, "is a hard link to a folder");
    return node;
  }

  std::shared_ptr<Node> read_node(archive_entry* entry) {
    auto node = std::make_shared<Node>(Node{archive_entry_mode(entry), within_machine(archive_entry_uid(entry)),
                                            within_machine(archive_entry_gid(entry)), archive_entry_mtime(entry),
                                            harmless_attributes(entry), tree_.spooled_});
    for (const auto& [name, value] : node->attributes) tree_.described_ += std::ssize(name) + std::ssize(value) + 128;
    if (S_ISLNK(node->mode)) {
      node->target = archive_entry_symlink(entry) != nullptr ? archive_entry_symlink(entry) : "";
      if (node->target.empty() || node->target.size() > 4095) refuse(path_, "is a link with no proper target");
      tree_.described_ += std::ssize(node->target);
    }
    const auto size = S_ISREG(node->mode) ? archive_entry_size(entry) : 0;
    while (node->size < size) {
      const auto wanted = std::min(block_size, size - node->size);
      auto got = require(tar_, archive_read_data(tar_.get(), buffer_.data(), wanted));
      if (got < 0) refuse(path_, "is damaged");
      // A sparse file may end in a hole.
      if (got == 0) std::fill_n(buffer_.begin(), got = wanted, '\0');
      tree_.append({buffer_.data(), static_cast<std::size_t>(got)});
      node->size += got;
    }
    return node;
  }

  /// It hides only what the layers below have.
  void white_out(Node& folder, const std::string& name) const {
    if (name == ".wh..opq") return remove_older(folder, tree_.layer_);
    const auto found = folder.children.find(name);
    if (found == folder.children.end()) return;
    if (found->second->layer == tree_.layer_) return remove_older(*found->second, tree_.layer_);
    folder.children.erase(found);
  }

  void add(archive_entry* entry) {
    auto names = checked_names(path_);
    if (names.empty()) return;
    const auto name = names.back();
    names.pop_back();
    auto& folder = enter(names);
    if (whiteouts_ == Whiteouts::apply && name.starts_with(whiteout))
      return white_out(folder, name.substr(whiteout.size()));

    const char* linked = archive_entry_hardlink(entry);
    const auto node = linked != nullptr ? linked_to(linked) : read_node(entry);
    if (!S_ISREG(node->mode) && !S_ISDIR(node->mode) && !S_ISLNK(node->mode)) {
      // Something must stand in for it, since a hard link to it may follow.
      if (S_ISFIFO(node->mode)) node->mode = S_IFIFO | (node->mode & 0777);
      if (!S_ISFIFO(node->mode)) node->mode = S_IFREG;
    }
    node->layer = tree_.layer_;
    auto& place = folder.children[name];
    if (place && S_ISDIR(place->mode) && S_ISDIR(node->mode)) node->children = std::move(place->children);
    place = node;
  }

  Tree& tree_;
  Whiteouts whiteouts_;
  Bytes packed_;
  std::int64_t allowance_;
  std::int64_t unpacked_ = 0;
  Archive tar_{archive_read_new(), archive_free};
  std::string path_;
  std::string buffer_ = std::string(block_size, '\0');
};

Tree::Tree(const fs::path& spool, Bytes room)
    : spool_(Fd::open(spool, O_RDWR | O_CREAT | O_EXCL)), room_(room), root_(new_folder()) {
  fs::remove(spool);
}

void Tree::add_archive(const fs::path& file, Whiteouts whiteouts) {
  ++layer_;
  Unpacker(*this, file, whiteouts).run();
}

void Tree::append(std::string_view bytes) {
  write_all(spool_.get(), bytes);
  spooled_ += std::ssize(bytes);
}

Node* Tree::find(const fs::path& path) const {
  auto* node = root_.get();
  for (const auto& name : names_in(path.native())) {
    const auto child = node->children.find(name);
    if (child == node->children.end()) return nullptr;
    node = child->second.get();
  }
  return node;
}

const Node* Tree::resolve(const fs::path& path) const {
  std::vector<const Node*> trail{root_.get()};
  const auto names = names_in(path.native());
  std::deque rest(names.begin(), names.end());
  for (int links = 0; !rest.empty();) {
    const auto name = rest.front();
    rest.pop_front();
    if (name == "..") {
      if (trail.size() > 1) trail.pop_back();
      continue;
    }
    const auto child = trail.back()->children.find(name);
    if (child == trail.back()->children.end()) return nullptr;
    const auto& node = *child->second;
    if (!S_ISLNK(node.mode)) {
      trail.push_back(&node);
      continue;
    }
    if (++links > 40) return nullptr;
    if (node.target.starts_with('/')) trail.resize(1);
    const auto further = names_in(node.target);
    rest.insert(rest.begin(), further.begin(), further.end());
  }
  return trail.back();
}

std::optional<std::string> Tree::read(const fs::path& path) const {
  const auto* node = resolve(path);
  if (node == nullptr || !S_ISREG(node->mode)) return std::nullopt;
  if (node->size > mebibytes(4).count)
    fail(ErrorKind::too_large, "{} is larger than 4 MiB", printable(path.string(), 200));
  return read(*node, 0, node->size);
}

std::string Tree::read(const Node& file, std::int64_t offset, std::int64_t size) const {
  std::string bytes(size, '\0');
  if (check(::pread(spool_.get(), bytes.data(), size, file.offset + offset), "read the spool") != size)
    fail(ErrorKind::internal, "the spool is cut short");
  return bytes;
}

void Tree::copy_out(const Node& file, int output) const {
  for (std::int64_t at = 0; at < file.size; at += block_size) {
    write_all(output, read(file, at, std::min(block_size, file.size - at)));
  }
}

Node& Tree::make_folder(const fs::path& path) {
  auto* folder = root_.get();
  for (const auto& name : names_in(path.native())) {
    auto& child = folder->children[name];
    if (!child || !S_ISDIR(child->mode)) child = new_folder();
    folder = child.get();
  }
  return *folder;
}

Node& Tree::write(const fs::path& path, std::string_view contents, mode_t mode) {
  auto& place = make_folder(path.parent_path()).children[path.filename()];
  place = std::make_shared<Node>(Node{.mode = S_IFREG | mode, .offset = spooled_, .size = std::ssize(contents)});
  append(contents);
  return *place;
}

void Tree::remove(const fs::path& path) {
  if (auto* folder = find(path.parent_path())) folder->children.erase(path.filename());
}

void pack_selection(const Tree& tree, const Selection& selection, int output) {
  const Archive tar(archive_write_new(), archive_free);
  archive_write_set_format_gnutar(tar.get());
  require(tar, archive_write_open_fd(tar.get(), output));
  for (const auto& [name, node] : selection.entries) pack_node(tar, tree, selection, name, *node);
  require(tar, archive_write_close(tar.get()));
}

}  // namespace roost::image
