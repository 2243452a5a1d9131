#include "governance/removal.hpp"

#include "base/log.hpp"

namespace roost::governance {
namespace {

using store::Transaction;

/// False if a request that was under way has made something that has files.
bool delete_rows(Transaction& sql, const std::vector<std::string>& tables, const UserId& user) {
  for (const std::string table : {"sessions", "machines", "projects", "archives"}) {
    if (sql.query_one("SELECT 1 FROM " + table + " WHERE owner_id = ?", user)) return false;
  }
  for (auto table = tables.rbegin(); table != tables.rend(); ++table)
    sql.execute(fmt::format("DELETE FROM {} WHERE {} = ?", *table, *table == "users" ? "id" : "owner_id"), user);
  return true;
}

}  // namespace

Task<> Removals::remove(UserId actor, UserId user) {
  co_await services_.users.mark_leaving(actor, user);
  crash_point("user.marked");
  try {
    co_await erase(user);
  } catch (const Error& error) {
    fail(error.kind(), "{} is locked out, and the server goes on trying to remove what is left: {}", user,
         error.what());
  }
  crash_point("user.deleted");
  co_await tidy();
}

Task<> Removals::end_work(UserId user) {
  co_await services_.database.write([&](Transaction& sql) {
    services_.approvals.withdraw(sql, user, [](const auto& /*approval*/) { return true; });
    // So that no machine is woken to save its memory.
    sql.execute("DELETE FROM clones WHERE owner_id = ?", user);
  });
  for (const auto& id : co_await services_.column<SessionId>("SELECT id FROM sessions WHERE owner_id = ?", user))
    co_await services_.sessions.remove(user, id);
  for (const auto& server : co_await services_.tool_servers.list(user))
    co_await services_.tool_servers.remove(user, server.name);
  for (const auto& project : services_.projects.list(user)) co_await services_.projects.remove(user, project.name);
  for (const auto& info : services_.machines.list(user)) {
    if (const auto machine = services_.machines.find(user, info.id)) co_await machine->remove("its owner was removed");
  }
  co_await services_.database.write(
      [&](Transaction& sql) { sql.execute("UPDATE archives SET holder = '' WHERE owner_id = ?", user); });
  co_await services_.machines.sweep_archives();
}

Task<> Removals::erase(UserId user) {
  const auto turn = co_await turn_.lock();
  const auto tables = store::tables_of(services_.database.schemas());
  for (int tries = 0; tries < 10; ++tries, co_await sleep_for(200ms)) {
    co_await end_work(user);
    co_await services_.memory.vaults.erase(user);
    write_file(untidy_mark(), "");
    crash_point("user.emptied");
    const bool is_gone = co_await services_.database.write([&](Transaction& sql) {
      services_.budgets.forget(sql, user);
      return delete_rows(sql, tables, user);
    });
    if (!is_gone) continue;
    services_.secrets.forget(user);
    co_return;
  }
  fail(ErrorKind::busy, "a machine or a session of theirs is still being made or removed");
}

/// Takes away what no row speaks for any more.
Task<> Removals::tidy() {
  const auto turn = co_await turn_.lock();
  if (!fs::exists(untidy_mark())) co_return;
  try {
    services_.machines.expect_usual_machines();
    co_await services_.builds.collect();
    co_await services_.database.scrub();
    fs::remove(untidy_mark());
  } catch (const Error& error) {
    log::warn("the last traces of a removed user go later: {}", error.what());
  }
}

Task<> Removals::run() {
  for (;; co_await sleep_for(10s)) {
    std::vector<UserId> leaving;
    try {
      leaving = co_await services_.users.leaving();
    } catch (const Error&) {
      continue;
    }
    for (const auto& user : leaving) {
      try {
        co_await erase(user);
      } catch (const Error& error) {
        log::warn("the removal of {} is not finished: {}", user, error.what());
      }
    }
    co_await tidy();
  }
}

}  // namespace roost::governance
