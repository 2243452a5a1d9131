#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/file.hpp"

namespace roost::image {

/// A file, folder or link. Hard links share one.
struct Node {
  mode_t mode = 0;  ///< With its type.
  uid_t user = 0;
  gid_t group = 0;
  std::int64_t time = 0;
  std::map<std::string, std::string> attributes;

  std::int64_t offset = 0;  ///< Of a file's contents in the spool.
  std::int64_t size = 0;
  std::string target;
  std::map<std::string, std::shared_ptr<Node>> children;
  int layer = 0;  ///< The last that touched it.
};

/// Files from archives that anyone may have made. Their names, owners and links exist only in memory, and their
/// contents lie end to end in one spool file. So none can lead anywhere on the host, and no privilege is needed.
/// Paths are from the tree's root. All of it blocks.
class Tree {
 public:
  Tree(const fs::path& spool, Bytes room);

  enum class Whiteouts { apply, keep };

  /// Lays a tar archive over what is there; it may be compressed with gzip or zstd. A device becomes an empty file.
  /// Throws for `..`, for a path through a link, for a hard link to nothing, and for a bomb.
  void add_archive(const fs::path& file, Whiteouts whiteouts);

  const Node& root() const { return *root_; }

  /// Follows no link. Null if there is none.
  Node* find(const fs::path& path) const;

  /// Follows links, within the tree.
  const Node* resolve(const fs::path& path) const;

  /// Nothing unless it leads to a file. Throws if that is larger than a file of settings could be.
  std::optional<std::string> read(const fs::path& path) const;
  std::string read(const Node& file, std::int64_t offset, std::int64_t size) const;
  void copy_out(const Node& file, int output) const;

  /// These two make the folders above, in place of whatever else is there.
  Node& make_folder(const fs::path& path);
  Node& write(const fs::path& path, std::string_view contents, mode_t mode = 0644);
  void remove(const fs::path& path);

 private:
  class Unpacker;

  void append(std::string_view bytes);

  Fd spool_;
  std::int64_t spooled_ = 0;
  Bytes room_;
  std::int64_t entries_ = 0;
  std::int64_t described_ = 0;
  int layer_ = 0;
  std::shared_ptr<Node> root_;
};

/// For a tar archive of parts of a tree.
struct Selection {
  std::vector<std::pair<std::string, const Node*>> entries;  ///< A folder comes with all that is in it.
  uid_t user = 0;
  gid_t group = 0;
  std::optional<mode_t> mode;
};

void pack_selection(const Tree& tree, const Selection& selection, int output);

}  // namespace roost::image
