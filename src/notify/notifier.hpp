#pragma once

#include <set>

#include "base/rounds.hpp"
#include "identity/accounts.hpp"
#include "identity/secrets.hpp"
#include "notify/presence.hpp"
#include "notify/targets.hpp"

namespace roost::notify {

/// All that the API tells of a target. The rest of its address would let anyone write to it, or read it.
struct TargetInfo {
  TargetId id;
  Way way = Way::ntfy;
  std::string host;
  std::optional<DeviceId> device;
  std::optional<std::string> problem;  ///< Why the last try failed.
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(TargetInfo, (), (id, way, host, device, problem, created_at))

struct Sighting {
  std::string viewer;  ///< Any name that is one window's alone.
  bool looking = true;
  std::int64_t seen = 0;  ///< The last event that it has shown.
};
BOOST_DESCRIBE_STRUCT(Sighting, (), (viewer, looking, seen))

/// Makes the request for that user, and gives the reply's status.
using Courier = std::function<Task<int>(UserId, bool reaches_private, Post)>;

/// Tells people of what they would not want to miss. A notice is a row for each target, written with the event that it
/// tells of, and is tried until it arrives or is a day old.
class Notifier {
 public:
  static store::Schema schema();

  Notifier(store::Database& database, const identity::Secrets& secrets, std::string app_url, Duration presence_lease,
           Courier courier);

  /// What a browser subscribes with, in base64url.
  std::string public_key() const;

  /// It replaces one with the same address, and a device's earlier push subscription.
  Task<TargetInfo> add(identity::Caller caller, TargetRequest request);
  Task<std::vector<TargetInfo>> list(UserId owner) const;
  Task<> remove(UserId owner, TargetId id);

  /// Sends a notice now, and throws if it is not taken.
  Task<> test(UserId owner, TargetId id);

  void announce(store::Transaction& sql, const UserId& owner, Notice notice);
  static void retract(store::Transaction& sql, const ApprovalId& approval);

  /// While someone looks at a session, its notices wait. Those that the viewer has shown are dropped, unless they still
  /// need an answer. Gives the time for which the sighting counts.
  Task<Duration> note(SessionId session, Sighting sighting);

  /// Until it is cancelled.
  Task<> run();

 private:
  struct Failure {
    std::string reason;
    bool is_final = false;
  };

  Task<Time> dispatch(Scope& deliveries);
  Task<> deliver(std::string id, TargetId target, Notice notice, std::int64_t tries);
  Task<std::optional<Failure>> send(TargetId target, Notice notice);

  store::Database& database_;
  std::string sealing_key_;
  Sender sender_;
  Presence presence_;
  Courier courier_;
  std::set<TargetId> busy_;  ///< Each target gets its notices in order, and a slow one holds up no other.
  Rounds rounds_;
};

}  // namespace roost::notify
