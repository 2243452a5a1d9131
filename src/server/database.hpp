#pragma once

#include "governance/restore.hpp"
#include "server/home.hpp"
#include "server/settings.hpp"

namespace roost::server {

/// Every folder's, each after those that it refers to.
std::vector<store::Schema> all_schemas();

store::Connector connector_of(const Home& home, const Settings& settings);

/// Fills a home that is empty from a backup. Its settings say which database that is.
Task<governance::Restored> restore_home(Home home, Fd backup);

}  // namespace roost::server
