#pragma once

// Text that is likely to be a credential. Memory reaches every machine, so none belongs there.

#include <optional>
#include <string>
#include <vector>

namespace roost::memory {

struct Leak {
  std::size_t offset = 0;
  std::size_t size = 0;
  std::string kind;  ///< "an AWS access key"
};

/// In order. `known` are the values of the user's own secrets.
std::vector<Leak> find_leaks(std::string_view text, const std::vector<std::string>& known);

/// With "[secret]" in the place of each.
std::string without_leaks(std::string text, const std::vector<std::string>& known);

}  // namespace roost::memory
