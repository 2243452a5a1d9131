#pragma once

#include "memory/search/index.hpp"
#include "memory/search/results.hpp"

namespace roost::memory {

/// Best first. `meaning` is the query's vector, or empty.
store::Page<Hit> rank(Index& index, const Repository& repository, const Folders& folders, const Query& query,
                      std::string_view meaning);

}  // namespace roost::memory
