#include "store/database.hpp"

namespace roost::store {

Database::Database(const std::function<std::unique_ptr<Connection>()>& connect)
    : writer_{connect(), Connection::Access::write}, reader_{connect(), Connection::Access::read} {}

Task<> Database::run(Lane& lane, Work work) {
  const auto turn = co_await lane.turn.lock();
  Transaction transaction(*lane.connection);
  co_await offload([&] {
    try {
      lane.connection->begin(lane.access);
      work(transaction);
      lane.connection->commit();
    } catch (...) {
      lane.connection->roll_back();
      throw;
    }
  });
  for (const auto& action : transaction.after_commit_) action();
}

Task<> Database::migrate(std::vector<Schema> schemas) {
  co_await write([&](Transaction& sql) {
    sql.execute("CREATE TABLE IF NOT EXISTS schema_versions (folder TEXT PRIMARY KEY, version BIGINT NOT NULL)");
    std::map<std::string, std::size_t> versions;
    for (const auto& row : sql.query("SELECT folder, version FROM schema_versions")) {
      const auto folder = row.get<std::string>(0);
      const auto known = std::ranges::find(schemas, folder, &Schema::folder);
      versions[folder] = row.get<std::size_t>(1);
      if (known == schemas.end() || versions[folder] > known->steps.size()) {
        fail(ErrorKind::conflict, "a newer Roost has written the database's '{}' tables; upgrade this one", folder);
      }
    }
    for (const auto& [folder, steps] : schemas) {
      if (versions[folder] == steps.size()) continue;
      for (const auto& step : std::span(steps).subspan(versions[folder])) sql.connection_.run_script(step);
      sql.execute(
          "INSERT INTO schema_versions VALUES (?, ?) ON CONFLICT (folder) DO UPDATE SET version = excluded.version",
          folder, steps.size());
    }
  });
}

}  // namespace roost::store
