#pragma once

#include <deque>

#include "identity/accounts.hpp"

namespace roost::identity {

struct DeviceInfo {
  DeviceId id;
  std::string name;
  Time created_at;
  Time seen_at;  ///< To about five minutes.
};
BOOST_DESCRIBE_STRUCT(DeviceInfo, (), (id, name, created_at, seen_at))

/// Two ways in, each good once. An app on an iPhone's Home Screen shares nothing with the browser that scanned the QR
/// code, so one phone can need both.
struct Invitation {
  std::string code;  ///< To be typed.
  std::string link_code;
  Time expires_at;
};

struct PairedDevice {
  DeviceInfo info;
  std::string credential;
};

/// Browsers that were paired, each with a credential of its own. As with tokens, only hashes are stored.
class Devices {
 public:
  static store::Schema schema();

  Devices(store::Database& database, Duration code_lifetime) : database_(database), code_lifetime_(code_lifetime) {}

  Task<Invitation> invite(UserId owner);

  /// Throws `unauthorized` for a code that is wrong, used or expired, and `busy` after too many of those.
  Task<PairedDevice> pair(std::string code, std::string name);

  /// Throws `unauthorized`.
  Task<Caller> authenticate(std::string credential);

  Task<std::vector<DeviceInfo>> list(UserId owner) const;

  /// The owner's open invitations go too, since that device may have made them.
  Task<> revoke(UserId owner, DeviceId id);
  Task<> until_revoked(DeviceId id);

 private:
  store::Database& database_;
  Duration code_lifetime_;
  /// The times of recent tries that have not succeeded: of typed codes, and of links. Apart, so that guesses at one
  /// leave the other usable.
  std::array<std::deque<Clock::time_point>, 2> tries_;
  std::int64_t revocations_ = 0;
  Condition revoked_;
};

}  // namespace roost::identity
