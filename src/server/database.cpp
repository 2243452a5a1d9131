#include "server/database.hpp"

#include <sys/stat.h>

#include "api/e2b/sandboxes.hpp"
#include "api/previews.hpp"
#include "governance/services.hpp"
#include "governance/table_dump.hpp"
#include "memory/search/search.hpp"
#include "memory/timeline/timeline.hpp"
#include "notify/callbacks.hpp"
#include "session/pull_requests.hpp"
#include "session/schema.hpp"
#include "store/sqlite.hpp"

namespace roost::server {

std::vector<store::Schema> all_schemas() {
  return {identity::Accounts::schema(),
          identity::Secrets::schema(),
          identity::AuditLog::schema(),
          approval::Approvals::schema(),
          image::Volumes::schema(),
          machine::schema(),
          usage::Ledger::schema(),
          gateway::Policies::schema(),
          model::Models::schema(),
          memory::Vault::schema(),
          memory::Search::schema(),
          memory::Timeline::schema(),
          session::schema(),
          agent::Roster::schema(),
          identity::Devices::schema(),
          notify::Notifier::schema(),
          project::ImageBuilds::schema(),
          project::Projects::schema(),
          session::PullRequests::schema(),
          api::Previews::schema(),
          api::e2b::Sandboxes::schema(),
          notify::Callbacks::schema()};
}

store::Connector connector_of(const Home& home, const Settings& settings, std::optional<store::Fence> fence) {
  return [url = settings.database, file = home.database_file(), fence = std::move(fence)] {
    return url ? store::open_postgres(*url, fence) : store::open_sqlite(file);
  };
}

/// Until the setting is written, the home is SQLite's, and nothing of it has changed.
Task<Moved> move_database(Home home, std::string url) {
  ::umask(077);
  if (load_settings(home.settings_file(), {}).database)
    fail(ErrorKind::conflict, "this home's settings name a database in PostgreSQL already");
  if (!fs::exists(home.database_file())) fail(ErrorKind::not_found, "{} has no database to move", home.root().string());
  const auto target = load_settings(home.settings_file(), {{"database", url}});
  const auto lock = try_lock(home.lock_file());
  if (!lock) fail(ErrorKind::conflict, "a server is running in {}; `roost down` stops it", home.root().string());
  governance::require_no_restore(home.root());

  Moved moved{.old_file = home.root() / "roost.db.moved"};
  {
    store::Database from(connector_of(home, {}));
    store::Database to(connector_of(home, target));
    co_await from.migrate(all_schemas());
    moved.rows = co_await governance::copy_tables(from, to, home.root() / "scratch");
    co_await from.scrub();
  }
  crash_point("database.copied");
  remember_setting(home.settings_file(), "database", url);
  fs::rename(home.database_file(), moved.old_file);
  co_return moved;
}

Task<governance::Restored> restore_home(Home home, Fd backup) {
  ::umask(077);
  home.create();
  const auto lock = try_lock(home.lock_file());
  if (!lock)
    fail(ErrorKind::conflict, "a server is running in {}; set ROOST_HOME to a new folder", home.root().string());
  const governance::Destination destination{home.root(), home.images(), all_schemas(), [&] {
                                              return connector_of(home, load_settings(home.settings_file(), {}));
                                            }};
  co_return co_await governance::restore_backup(std::move(backup), destination);
}

}  // namespace roost::server
