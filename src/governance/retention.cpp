#include "governance/retention.hpp"

#include "base/log.hpp"

namespace roost::governance {
namespace {

using store::Transaction;

Task<> record(const Services& services, UserId owner, std::string detail, std::optional<MachineId> machine = {}) {
  co_await services.database.write([&](Transaction& sql) {
    identity::AuditLog::append(sql, owner,
                               {.type = "retention", .decision = "removed", .machine = machine, .detail = detail});
  });
}

Task<> expire_transcripts(const Services& services, Time before) {
  for (const auto& [owner, id] : co_await services.sessions.remove_quiet_since(before))
    co_await record(services, owner, fmt::format("the transcript of {}", id));
  // These quote what agents did, and outlive their sessions.
  co_await services.database.write([&](Transaction& sql) {
    sql.execute(
        "DELETE FROM approvals WHERE answered_at < ? AND (session_id IS NULL OR session_id NOT IN (SELECT id FROM "
        "sessions))",
        before);
    sql.execute(
        "DELETE FROM tool_calls WHERE started_at < ? AND owner_id NOT IN (SELECT owner_id FROM turns WHERE status IS "
        "NULL)",
        before);
  });
}

Task<> expire_disks(const Services& services, Time before) {
  for (const auto& row : co_await services.database.read([&](Transaction& sql) {
         return sql.query(
             "SELECT owner_id, id FROM machines WHERE changed_at < ? AND id NOT IN (SELECT COALESCE(machine_id, '')"
             " FROM sessions JOIN turns ON session_id = sessions.id WHERE status IS NULL)",
             before);
       })) {
    const auto machine = services.machines.find(row.get<UserId>(0), row.get<MachineId>(1));
    if (!machine || machine->may_write() || !machine->is_idle() || machine->record().changed_at >= before) continue;
    co_await machine->remove(
        fmt::format("it was unused for {} (keep_disks)", to_string(services.retention.keep_disks)));
    co_await record(services, machine->record().owner, "its disk and checkpoints", machine->record().id);
  }
}

Task<> expire_audit(const Services& services, Time before) {
  return services.audit.remove_before(before);
}

}  // namespace

Task<> enforce_retention(const Services& services) {
  const auto& retention = services.retention;
  const std::array rules{std::pair(retention.keep_transcripts, &expire_transcripts),
                         std::pair(retention.keep_disks, &expire_disks),
                         std::pair(retention.keep_audit, &expire_audit)};
  for (Duration interval = 1h;; co_await sleep_for(interval)) {
    for (const auto& [kept_for, expire] : rules) {
      if (kept_for == 0s) continue;
      interval = std::min<Duration>(interval, std::max<Duration>(kept_for / 4, 250ms));
      try {
        co_await expire(services, now() - kept_for);
      } catch (const Error& error) {
        log::warn("what is past its retention is removed later: {}", error.what());
      }
    }
  }
}

}  // namespace roost::governance
