#include "api/routes.hpp"
#include "api/team_routes.hpp"
#include "base/log.hpp"
#include "governance/backup.hpp"
#include "governance/export.hpp"

namespace roost::api {
namespace {

constexpr const char* parcel_type = "application/zstd";

/// The status has gone out before any of it is made, so a failure can only cut it short, and be logged.
Task<> log_failure(const char* what, Task<> writing) {
  try {
    co_await std::move(writing);
  } catch (const Error& error) {
    log::warn("{} failed: {}", what, error.what());
    fail(ErrorKind::disconnected, "{} failed", what);
  }
}

Task<http::Response> export_user(const Team& team, UserId user) {
  co_await team.services.users.get(user);
  co_return http::stream_response(parcel_type, [&team, user](ByteSink& client) {
    return log_failure("an export", governance::write_export(team.services, team.metering, user, client));
  });
}

}  // namespace

void add_backup_routes(Router& router, const Team& team) {
  router.add("POST", "/backups", "Make a backup, and stream it; it holds the key to all secrets")
      .for_administrators()
      .takes<governance::BackupRequest>()
      .gives(parcel_type)
      .handle([&](Call& call) -> Task<http::Response> {
        refuse_devices(call, "make a backup");
        const auto request = co_await call.body<governance::BackupRequest>();
        co_return http::stream_response(parcel_type, [&team, request](ByteSink& client) {
          return log_failure("a backup",
                             governance::write_backup(team.services, team.metering, request, version(), client));
        });
      });

  router.add("POST", "/export", "Give all of the caller's data, as a tar archive of open formats")
      .gives(parcel_type)
      .handle([&](Call& call) -> Task<http::Response> {
        const identity::AuditLog::Draft record(team.services.audit, call.caller.user,
                                               {.type = "user", .decision = "exported"});
        co_return co_await export_user(team, call.caller.user);
      });

  router.add("POST", "/users/{id}/export", "Give the same of a user's")
      .for_administrators()
      .gives(parcel_type)
      .handle([&](Call& call) { return export_user(team, call.id<UserId>()); });
}

}  // namespace roost::api
