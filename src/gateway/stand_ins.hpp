#pragma once

#include "gateway/credentials.hpp"
#include "gateway/scrubber.hpp"
#include "machine/hooks.hpp"

namespace roost::gateway {

/// What was put into one request.
struct Injection {
  std::vector<identity::Secrets::Held> used;
  std::vector<Replacement> echoes;  ///< Of every secret that the host may know, used this time or not.
};

/// What a machine holds in place of secrets. A stand-in is a keyed hash of the machine, its boot and the secret's id.
/// So it needs no row, lasts through a pause, a restart of the server and a rotation, and is worthless anywhere else.
class StandIns {
 public:
  explicit StandIns(Credentials& credentials) : credentials_(credentials) {}

  std::string stand_in(const machine::Origin& origin, const identity::SecretInfo& secret) const;
  void add_environment(machine::Environment& environment, const machine::Origin& origin) const;

  /// Gives a request for the machine's repository the credential that git itself lacks.
  void authorize(http::Headers& headers, const machine::Origin& origin, const Repository& repository) const;

  /// Swaps those of `destination`'s secrets. Throws `forbidden`, saying why, for a stand-in that cannot be honoured.
  Task<Injection> inject(http::Headers& headers, const machine::Origin& origin, const Destination& destination,
                         bool is_tls) const;

 private:
  class Swap;

  Credentials& credentials_;
};

}  // namespace roost::gateway
