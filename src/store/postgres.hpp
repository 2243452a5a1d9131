#pragma once

#include <memory>

#include "store/sql.hpp"

namespace roost::store {

/// `url` is as libpq takes it. A connection that breaks is made again at its next transaction.
std::unique_ptr<Connection> open_postgres(const std::string& url);

}  // namespace roost::store
