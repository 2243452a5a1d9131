#include "fleet/tables.hpp"

#include "store/postgres.hpp"

namespace roost::fleet {
namespace {

constexpr const char* script = R"(
  BEGIN;
  SELECT pg_advisory_xact_lock(hashtext('roost fleet'));
  CREATE SEQUENCE IF NOT EXISTS fleet_epochs;
  CREATE TABLE IF NOT EXISTS fleet_leases (
    name TEXT PRIMARY KEY,
    holder TEXT NOT NULL,
    address TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    former_epoch BIGINT NOT NULL DEFAULT 0,
    expires_at TIMESTAMPTZ NOT NULL,
    is_revoked BOOLEAN NOT NULL DEFAULT FALSE,
    is_draining BOOLEAN NOT NULL DEFAULT FALSE);
  CREATE TABLE IF NOT EXISTS fleet_files (name TEXT PRIMARY KEY, sealed TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS fleet_blobs (digest TEXT PRIMARY KEY, manifest TEXT);
  CREATE TABLE IF NOT EXISTS fleet_images (name TEXT PRIMARY KEY, image TEXT NOT NULL);
  COMMIT;
)";

}  // namespace

Task<> Tables::use(std::function<void(store::Connection&)> work) {
  const auto turn = co_await turn_.lock();
  const auto on_connection = [&] {
    auto connection = connection_ ? std::move(connection_) : store::open_postgres(url_);
    work(*connection);
    connection_ = std::move(connection);
  };
  co_await offload_void(on_connection, Lane::urgent);
}

Task<> Tables::prepare() {
  return use([](store::Connection& connection) { connection.run_script(script); });
}

Task<store::Result> Tables::execute(std::string statement, std::vector<store::Value> values) {
  store::Result result;
  co_await use([&](store::Connection& connection) { result = connection.run(statement, values); });
  co_return result;
}

}  // namespace roost::fleet
