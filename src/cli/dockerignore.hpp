#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"

namespace roost::cli {

/// The patterns of a .dockerignore file.
class DockerIgnore {
 public:
  explicit DockerIgnore(std::string_view text);

  /// For a folder, also whether no exception could name something in it.
  bool hides(const fs::path& path, bool is_folder) const;

 private:
  struct Pattern {
    std::vector<std::string> parts;
    bool is_exception = false;
  };

  std::vector<Pattern> patterns_;
};

}  // namespace roost::cli
