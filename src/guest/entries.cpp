#include "entries.hpp"

#include <sys/xattr.h>

#include "account.hpp"

namespace roost::guest {
namespace {

wire::Attributes attributes_of(const fs::path& path) {
  constexpr std::string_view prefix = "user.";
  // ext4 keeps all of a file's in one block.
  std::array<char, 4096> buffer{};
  const auto size = ::listxattr(path.c_str(), buffer.data(), buffer.size());
  wire::Attributes attributes;
  for (const auto& name : split({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))}, '\0')) {
    if (!name.starts_with(prefix) || !is_utf8(name)) continue;
    const auto length = ::getxattr(path.c_str(), name.c_str(), buffer.data(), buffer.size());
    if (length >= 0) attributes[name.substr(prefix.size())].assign(buffer.data(), length);
  }
  return attributes;
}

template <std::string (*look_up)(unsigned)>
const std::string& remembered(unsigned id) {
  static std::map<unsigned, std::string> names;
  if (!names.contains(id)) names[id] = look_up(id);
  return names[id];
}

}  // namespace

wire::FileInfo describe(const fs::path& path, const struct stat& status) {
  const auto type = S_ISREG(status.st_mode)   ? wire::FileType::file
                    : S_ISDIR(status.st_mode) ? wire::FileType::folder
                    : S_ISLNK(status.st_mode) ? wire::FileType::link
                                              : wire::FileType::other;
  const std::chrono::seconds seconds(std::clamp<time_t>(status.st_mtim.tv_sec, 0, 9'000'000'000));
  return {path.filename(), type, Bytes{status.st_size}, static_cast<int>(status.st_mode & 07777),
          Time(seconds + Duration(status.st_mtim.tv_nsec / 1'000'000))};
}

wire::FileEntry entry_of(const fs::path& path) {
  if (auto entry = entry_if_present(path)) return std::move(*entry);
  throw system_error(errno == ENOTDIR ? ENOENT : errno, "find " + path.string());
}

std::optional<wire::FileEntry> entry_if_present(const fs::path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) < 0) return std::nullopt;
  wire::FileEntry entry{describe(path, status), path, remembered<user_name>(status.st_uid),
                        remembered<group_name>(status.st_gid)};
  if (entry.type == wire::FileType::link) {
    std::error_code is_broken;
    entry.link_target = fs::canonical(path, is_broken);
    if (is_broken) entry.link_target = fs::read_symlink(path, is_broken);
    if (::stat(path.c_str(), &status) == 0) {
      const auto target = describe(path, status);
      entry.type = target.type;
      entry.mode = target.mode;
    }
  }
  entry.attributes = attributes_of(path);
  return entry;
}

void require_folder(const fs::path& path) {
  if (entry_of(path).type != wire::FileType::folder) fail(ErrorKind::invalid, "{} is not a folder", path.string());
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator(); entry.increment(error))
    names.push_back(entry->path().filename());
  std::ranges::sort(names);
  return names;
}

}  // namespace roost::guest
