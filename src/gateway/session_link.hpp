#pragma once

#include "store/database.hpp"

namespace roost::gateway {

/// How the gateway reaches sessions, which are above it. The server fills these in.
struct SessionHooks {
  std::function<std::optional<SessionId>(store::Transaction&, const MachineId&)> session_of;
  std::function<void(store::Transaction&, const MachineId&, const std::string& type, const Json& fields)> tell;
};

/// The same, in a way that a machine cannot turn into a load on the database.
class SessionLink {
 public:
  SessionLink(store::Database& database, SessionHooks hooks) : database_(database), hooks_(std::move(hooks)) {}

  Task<std::optional<SessionId>> session_of(MachineId machine);

  /// Puts an event about a failure in the machine's session: once a minute for the same text, and ten a minute in all.
  Task<> tell_failure(MachineId machine, std::string type, JsonObject fields, std::string text);

  void forget_machine(const MachineId& machine) { known_.erase(machine); }

 private:
  struct Known {
    Mutex finding;
    bool is_found = false;
    std::optional<SessionId> session;
    std::map<std::string, Clock::time_point> told;
  };

  std::shared_ptr<Known> known(const MachineId& machine);

  store::Database& database_;
  SessionHooks hooks_;
  std::map<MachineId, std::shared_ptr<Known>> known_;
};

}  // namespace roost::gateway
