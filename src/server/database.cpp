#include "server/database.hpp"

#include <sys/stat.h>

#include "api/e2b/sandboxes.hpp"
#include "api/previews.hpp"
#include "governance/services.hpp"
#include "memory/search/search.hpp"
#include "memory/timeline/timeline.hpp"
#include "notify/callbacks.hpp"
#include "session/pull_requests.hpp"
#include "session/schema.hpp"
#include "store/postgres.hpp"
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

store::Connector connector_of(const Home& home, const Settings& settings) {
  return [url = settings.database, file = home.database_file()] {
    return url ? store::open_postgres(*url) : store::open_sqlite(file);
  };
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
