#pragma once

// Summaries without a model.

#include "memory/timeline/pages.hpp"

namespace roost::memory::timeline {

/// What one note brings to a summary.
struct Source {
  Period period;
  std::vector<std::string> passages;
};

struct Extract {
  std::vector<std::string> lines;  ///< Each begins with its date.
  bool is_whole = true;            ///< Nothing was cut or left out.
};

/// The most bytes that a summary's lines take.
std::size_t budget_of(Level level);

Extract extract(const std::vector<Source>& sources, Level level, const Secrets& secrets);

}  // namespace roost::memory::timeline
