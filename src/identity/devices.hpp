#pragma once

#include <deque>

#include "identity/revocations.hpp"

namespace roost::identity {

struct DeviceInfo {
  DeviceId id;
  std::string name;
  Time created_at;
  Time seen_at;  ///< To about five minutes.
  std::optional<Time> expires_at;
};
BOOST_DESCRIBE_STRUCT(DeviceInfo, (), (id, name, created_at, seen_at, expires_at))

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

  Devices(store::Database& database, Revocations& revocations, Duration code_lifetime)
      : database_(database), revocations_(revocations), code_lifetime_(code_lifetime) {}

  /// For another device of the same user. It expires with the credential that asked for it.
  Task<Invitation> invite(Caller holder);

  /// Only a link's code, since one that is short enough to type could be guessed in so long a time.
  Task<std::string> invite_until(UserId owner, Time until);

  /// For one who has shown who they are in another way.
  Task<PairedDevice> admit(UserId owner, std::string name, Time expires_at);

  /// Throws `unauthorized` for a code that is wrong, used or expired, and `busy` after too many of those.
  Task<PairedDevice> pair(std::string code, std::string name);

  /// Throws `unauthorized`.
  Task<Caller> authenticate(std::string credential);

  Task<std::vector<DeviceInfo>> list(UserId owner) const;

  /// Its tokens go too, and the owner's open invitations, since that device may have made them.
  Task<> revoke(UserId owner, DeviceId id);

 private:
  store::Database& database_;
  Revocations& revocations_;
  Duration code_lifetime_;
  /// The times of recent tries that have not succeeded: of typed codes, and of links. Apart, so that guesses at one
  /// leave the other usable.
  std::array<std::deque<Clock::time_point>, 2> tries_;
};

}  // namespace roost::identity
