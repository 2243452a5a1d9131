// The format is that of the kernel's fs/erofs/erofs_fs.h. After the superblock come all the inodes, each with its
// attributes and, if it is short, the tail of its contents. The whole blocks of contents follow.

#include "image/erofs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <unordered_map>

#include "base/error.hpp"

namespace roost::image {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::int64_t block = 4096;
constexpr std::int64_t slot = 32;
constexpr std::int64_t superblock_offset = 1024;
constexpr std::int64_t superblock_size = 128;
constexpr std::int64_t inode_size = 64;
constexpr std::int64_t longest_tail = 2048;
constexpr std::size_t entry_size = 12;

std::int64_t round_up(std::int64_t value, std::int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

template <class Field, class Value>
void put(std::string& bytes, Value value) {
  const auto field = static_cast<Field>(value);
  bytes.append(reinterpret_cast<const char*>(&field), sizeof field);
}

std::string encode_attributes(const Node& node) {
  if (node.attributes.empty()) return {};
  std::string bytes(12, '\0');
  for (const auto& [name, value] : node.attributes) {
    const auto rest = name.substr(name.find('.') + 1);
    put<std::uint8_t>(bytes, rest.size());
    put<std::uint8_t>(bytes, name.starts_with("user.") ? 1 : 6);
    put<std::uint16_t>(bytes, value.size());
    bytes.append(rest).append(value);
    bytes.resize(round_up(std::ssize(bytes), 4));
  }
  return bytes;
}

int entry_type(mode_t mode) {
  if (S_ISREG(mode)) return 1;
  if (S_ISDIR(mode)) return 2;
  return S_ISLNK(mode) ? 7 : 5;
}

class Writer {
 public:
  Writer(const Tree& tree, const fs::path& file) : tree_(tree), file_(Fd::open(file, O_WRONLY | O_CREAT | O_EXCL)) {}

  void run() {
    gather(tree_.root(), tree_.root());
    const auto blocks = lay_out();
    check(::ftruncate(file_.get(), blocks * block), "make room for the image");
    write_superblock(blocks);
    for (const auto* node : order_) write_node(*node);
  }

 private:
  struct Inode {
    const Node* parent = nullptr;
    std::size_t number = 0;
    std::int64_t links = 0;
    std::int64_t offset = 0;
    std::int64_t size = 0;
    std::int64_t tail = 0;
    std::int64_t first_block = 0;
  };

  using Entries = std::vector<std::pair<std::string_view, const Node*>>;

  void gather(const Node& node, const Node& parent) {
    auto& inode = inodes_[&node];
    if (inode.links++ > 0) return;
    order_.push_back(&node);
    inode.parent = &parent;
    inode.number = order_.size();
    if (S_ISDIR(node.mode)) ++inode.links;
    for (const auto& [name, child] : node.children) {
      if (S_ISDIR(child->mode)) ++inode.links;
      gather(*child, node);
    }
  }

  /// Gives the number of blocks.
  std::int64_t lay_out() {
    auto end = superblock_offset + superblock_size;
    for (const auto* node : order_) {
      auto& inode = inodes_.at(node);
      inode.size = S_ISREG(node->mode) ? node->size : std::ssize(made_contents(*node));
      inode.tail = inode.size % block <= longest_tail ? inode.size % block : 0;
      const auto length = inode_size + std::ssize(encode_attributes(*node)) + inode.tail;
      // A tail must not cross into the next block.
      inode.offset = end % block + length > block ? round_up(end, block) : end;
      end = round_up(inode.offset + length, slot);
    }
    auto next = round_up(end, block) / block;
    for (const auto* node : order_) {
      auto& inode = inodes_.at(node);
      inode.first_block = next;
      next += round_up(inode.size - inode.tail, block) / block;
    }
    return next;
  }

  std::string encode_block(const Entries& entries) const {
    std::string bytes;
    std::string names;
    for (const auto& [name, node] : entries) {
      put<std::uint64_t>(bytes, inodes_.at(node).offset / slot);
      put<std::uint16_t>(bytes, entries.size() * entry_size + names.size());
      put<std::uint16_t>(bytes, entry_type(node->mode));
      names += name;
    }
    return bytes + names;
  }

  /// Of all but a file.
  std::string made_contents(const Node& node) const {
    if (!S_ISDIR(node.mode)) return node.target;
    std::map<std::string_view, const Node*> sorted{{".", &node}, {"..", inodes_.at(&node).parent}};
    for (const auto& [name, child] : node.children) sorted.emplace(name, child.get());
    std::string bytes;
    Entries entries;
    std::size_t used = 0;
    for (const auto& [name, child] : sorted) {
      if (used + entry_size + name.size() > block) {
        bytes += encode_block(std::exchange(entries, {}));
        bytes.resize(round_up(std::ssize(bytes), block));
        used = 0;
      }
      entries.emplace_back(name, child);
      used += entry_size + name.size();
    }
    return bytes + encode_block(entries);
  }

  void write_at(std::int64_t offset, std::string_view bytes) const {
    check(::lseek(file_.get(), offset, SEEK_SET), "write the image");
    write_all(file_.get(), bytes);
  }

  void write_superblock(std::int64_t blocks) const {
    std::string bytes;
    put<std::uint32_t>(bytes, 0xE0F5E1E2);
    put<std::uint64_t>(bytes, 0);  // no checksum, and no optional features
    put<std::uint16_t>(bytes, std::countr_zero(std::uint64_t{block}));
    put<std::uint16_t>(bytes, inodes_.at(&tree_.root()).offset / slot);
    put<std::uint64_t>(bytes, order_.size());
    bytes.append(12, '\0');  // when it was made
    put<std::uint32_t>(bytes, blocks);
    write_at(superblock_offset, bytes);
  }

  void write_node(const Node& node) const {
    const auto& inode = inodes_.at(&node);
    const auto made = made_contents(node);
    const auto part = [&](std::int64_t at, std::int64_t size) {
      return S_ISREG(node.mode) ? tree_.read(node, at, size) : made.substr(at, size);
    };
    const auto body = inode.size - inode.tail;
    for (std::int64_t at = 0; at < body; at += 64 * block) {
      write_at(inode.first_block * block + at, part(at, std::min(64 * block, body - at)));
    }

    const auto attributes = encode_attributes(node);
    std::string bytes;
    put<std::uint16_t>(bytes, inode.tail > 0 ? 5 : 1);  // the extended form, with its tail inline or not
    put<std::uint16_t>(bytes, attributes.empty() ? 0 : (attributes.size() - 12) / 4 + 1);
    put<std::uint32_t>(bytes, node.mode & 0xFFFF);
    put<std::uint64_t>(bytes, inode.size);
    put<std::uint32_t>(bytes, body > 0 ? inode.first_block : 0);
    put<std::uint32_t>(bytes, inode.number);
    put<std::uint32_t>(bytes, node.user);
    put<std::uint32_t>(bytes, node.group);
    put<std::int64_t>(bytes, node.time);
    put<std::uint32_t>(bytes, 0);
    put<std::uint32_t>(bytes, inode.links);
    bytes.resize(inode_size);
    write_at(inode.offset, bytes + attributes + part(body, inode.tail));
  }

  const Tree& tree_;
  Fd file_;
  std::vector<const Node*> order_;
  std::unordered_map<const Node*, Inode> inodes_;
};

}  // namespace

void write_erofs(const Tree& tree, const fs::path& file) {
  Writer(tree, file).run();
}

}  // namespace roost::image
