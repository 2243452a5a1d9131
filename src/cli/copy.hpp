#pragma once

// Files and folders, between this host and a machine.

#include "base/fd.hpp"
#include "cli/invocation.hpp"

namespace roost::cli {

/// A tar archive of all that is in the folder, in a file with no name.
Fd pack_folder(const fs::path& folder, const std::function<bool(const fs::path&)>& skip = nullptr);

/// The same, without what git ignores, which is mostly build output and secrets, and without Roost's own home.
Fd pack_workspace(const fs::path& folder);

Task<Json> put_file(const Fd& file, std::string path);
Task<> upload_tar(const Fd& tar, std::string machine, std::string folder);

/// The old file stays until the new one is whole.
Task<> download_file(std::string path, fs::path target, int mode);

/// `roost machine cp`
Task<int> copy_files(const Invocation& invocation);

}  // namespace roost::cli
