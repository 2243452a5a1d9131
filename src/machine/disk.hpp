#pragma once

#include "base/file.hpp"

namespace roost::machine {

/// Makes a sparse ext4 disk, of which about a megabyte is written. What is in `contents` is copied in, as the files of
/// the machine's `user`. It blocks.
void format_disk(const fs::path& file, Bytes size, const fs::path& contents = {});

}  // namespace roost::machine
