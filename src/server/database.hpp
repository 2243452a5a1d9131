#pragma once

#include "governance/restore.hpp"
#include "server/home.hpp"
#include "server/settings.hpp"
#include "store/postgres.hpp"

namespace roost::server {

/// Every folder's, each after those that it refers to.
std::vector<store::Schema> all_schemas();

store::Connector connector_of(const Home& home, const Settings& settings, std::optional<store::Fence> fence = {});

struct Moved {
  std::int64_t rows = 0;
  std::string old_file;  ///< The database as it was, which nothing uses any more.
};
BOOST_DESCRIBE_STRUCT(Moved, (), (rows, old_file))

/// Copies a home's SQLite database into an empty one in PostgreSQL, and names that in its settings.
Task<Moved> move_database(Home home, std::string url);

/// Fills a home that is empty from a backup. Its settings say which database that is.
Task<governance::Restored> restore_home(Home home, Fd backup);

}  // namespace roost::server
