#include "cli/dockerignore.hpp"

#include <fnmatch.h>

#include "base/text.hpp"
#include "project/images/dockerfile.hpp"

namespace roost::cli {
namespace {

using Parts = std::span<const std::string>;

/// Whether the pattern names the path or a folder above it. With `or_inside`, or could name something in it.
bool matches(Parts pattern, Parts path, bool or_inside) {
  if (pattern.empty()) return true;
  if (path.empty()) return or_inside;
  if (pattern[0] == "**")
    return matches(pattern.subspan(1), path, or_inside) || matches(pattern, path.subspan(1), or_inside);
  return ::fnmatch(pattern[0].c_str(), path[0].c_str(), 0) == 0 &&
         matches(pattern.subspan(1), path.subspan(1), or_inside);
}

}  // namespace

DockerIgnore::DockerIgnore(std::string_view text) {
  for (const auto& line : split(project::as_plain_lines(text), '\n')) {
    auto rest = trim(line);
    const bool is_exception = rest.starts_with('!');
    rest = trim(rest.substr(is_exception ? 1 : 0));
    // Docker takes "**.key" too.
    const auto spelt = rest.starts_with("**.") ? "**/*" + std::string(rest.substr(2)) : std::string(rest);
    auto parts = split(fs::path(spelt).lexically_normal().string(), '/');
    if (!line.starts_with('#') && !parts.empty()) patterns_.push_back({std::move(parts), is_exception});
  }
}

bool DockerIgnore::hides(const fs::path& path, bool is_folder) const {
  const auto parts = split(path.string(), '/');
  bool is_hidden = false;
  for (const auto& pattern : patterns_) {
    if (matches(pattern.parts, parts, is_folder && pattern.is_exception)) is_hidden = !pattern.is_exception;
  }
  return is_hidden;
}

}  // namespace roost::cli
