#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace roost::memory {

/// Whether `path` is `folder`, or below it.
inline bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

/// The part of a vault that someone may see. With no names, it is all of it.
struct Folders {
  std::vector<std::string> names;

  bool is_all() const { return names.empty(); }
  bool covers(std::string_view path) const {
    return is_all() ||
           std::ranges::any_of(names, [&](const auto& name) { return is_within(path, name) && path != name; });
  }
};

}  // namespace roost::memory
