#pragma once

#include <memory>

#include "store/sql.hpp"

namespace roost::store {

/// The right to write, for one of several servers.
struct Fence {
  /// Whether that right still stands. Whoever has it ends any other writer's connection, and then none can come back.
  std::function<bool(Connection&)> holds;

  /// How long a transaction waits for a database that is restarting.
  Duration patience;
};

/// `url` is as libpq takes it. A connection that breaks is made again at its next transaction.
std::unique_ptr<Connection> open_postgres(const std::string& url, std::optional<Fence> fence = {});

}  // namespace roost::store
