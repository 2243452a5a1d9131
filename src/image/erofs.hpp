#pragma once

#include "image/tree.hpp"

namespace roost::image {

/// Writes the tree as an uncompressed erofs. Blocks.
///
/// Debian 12's mkfs.erofs reads only a folder. That would put a stranger's links and set-id files on the host's own
/// file system, and their owners would need root.
void write_erofs(const Tree& tree, const fs::path& file);

}  // namespace roost::image
