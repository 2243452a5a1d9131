#pragma once

#include <memory>

#include "base/fd.hpp"
#include "store/sql.hpp"

namespace roost::store {

/// Makes the file, for its owner alone, if it is missing.
std::unique_ptr<Connection> open_sqlite(const fs::path& file);

}  // namespace roost::store
