#pragma once

// Descriptions of the tenant's files, for a helper that runs among its processes.

#include <sys/stat.h>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace roost::guest {

wire::FileInfo describe(const fs::path& path, const struct stat& status);

/// Throws if there is nothing at that path.
wire::FileEntry entry_of(const fs::path& path);
std::optional<wire::FileEntry> entry_if_present(const fs::path& path);

/// Throws unless it is a folder, or a link to one.
void require_folder(const fs::path& path);

/// The names in a folder, in order; none if it cannot be read.
std::vector<std::string> names_in(const fs::path& folder);

/// A file is written under such a name until it is whole. The name tells a watch whether the file will be a new one.
inline constexpr std::string_view draft_prefix = ".roost-draft-";
inline constexpr std::string_view new_draft_prefix = ".roost-draft-new-";

}  // namespace roost::guest
