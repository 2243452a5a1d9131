#include "store/database.hpp"

namespace roost::store {

std::vector<std::string> tables_of(const std::vector<Schema>& schemas) {
  constexpr std::string_view opening = "CREATE TABLE ";
  std::vector<std::string> tables;
  for (const auto& schema : schemas) {
    const auto script = join(schema.steps, "");
    for (auto at = script.find(opening); at != std::string::npos; at = script.find(opening, at)) {
      at += opening.size();
      tables.push_back(script.substr(at, script.find(' ', at) - at));
    }
  }
  return tables;
}

Database::Database(const Connector& connect)
    : connect_(connect), writer_{connect(), Connection::Access::write}, reader_{connect(), Connection::Access::read} {}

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

Task<> Database::read_apart(Work work) {
  ++long_reads_;
  const std::shared_ptr<void> on_exit(nullptr, [this](void* /*nothing*/) { --long_reads_; });
  Lane lane{co_await offload(connect_), Connection::Access::read};
  co_await run(lane, std::move(work));
}

Task<> Database::scrub() {
  const auto writing = co_await writer_.turn.lock();
  const auto reading = co_await reader_.turn.lock();
  if (long_reads_ > 0) fail(ErrorKind::busy, "the database is being copied");
  co_await offload([&] { writer_.connection->scrub(); });
}

Task<> Database::migrate(std::vector<Schema> schemas) {
  co_await write([&](Transaction& sql) { migrate(sql, schemas); });
  schemas_ = std::move(schemas);
}

Versions Database::versions(Transaction& sql) {
  sql.execute("CREATE TABLE IF NOT EXISTS schema_versions (folder TEXT PRIMARY KEY, version BIGINT NOT NULL)");
  Versions versions;
  for (const auto& row : sql.query("SELECT folder, version FROM schema_versions"))
    versions[row.get<std::string>(0)] = row.get<std::int64_t>(1);
  return versions;
}

void Database::migrate(Transaction& sql, const std::vector<Schema>& schemas) {
  auto applied = versions(sql);
  for (const auto& [folder, version] : applied) {
    const auto known = std::ranges::find(schemas, folder, &Schema::folder);
    if (known == schemas.end() || version > std::ssize(known->steps))
      fail(ErrorKind::conflict, "a newer Roost has written the database's '{}' tables; upgrade this one", folder);
  }
  for (const auto& [folder, steps] : schemas) {
    if (applied[folder] == std::ssize(steps)) continue;
    for (const auto& step : std::span(steps).subspan(applied[folder])) sql.connection_.run_script(step);
    sql.execute(
        "INSERT INTO schema_versions VALUES (?, ?) ON CONFLICT (folder) DO UPDATE SET version = excluded.version",
        folder, steps.size());
  }
}

}  // namespace roost::store
