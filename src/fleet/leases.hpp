#pragma once

// One lease says which server leads, and one for each worker that it may run machines. Only PostgreSQL's clock says
// when one has run out. Its holder counts from before it asked, and stops a fifth sooner. Each new term has a higher
// epoch.

#include "fleet/tables.hpp"
#include "store/postgres.hpp"

namespace roost::fleet {

using Epoch = std::int64_t;

/// No worker can have this name.
inline constexpr const char* leader_lease = "(leader)";

struct Lease {
  std::string name;
  std::string holder;  ///< It names a home, in which one process runs at a time.
  std::string address;
  Epoch epoch = 0;
  Epoch former_epoch = 0;
  bool is_live = false;
  bool is_draining = false;
};

/// How long a holder counts on a term of `time`.
inline Duration safe_part_of(Duration time) {
  return time - time / 5;
}

class Leases {
 public:
  explicit Leases(Tables& tables) : tables_(tables) {}

  /// A new term, unless another holder's is still running.
  Task<std::optional<Lease>> take(std::string name, std::string holder, std::string address, Duration time);

  /// False once that term has run out, even if nobody has taken the next.
  Task<bool> renew(std::string name, Epoch epoch, Duration time);
  Task<> end(std::string name, Epoch epoch);
  Task<> remove(std::string name, Epoch epoch);

  /// That term can no longer be renewed.
  Task<> revoke(std::string name, Epoch epoch);

  /// False if there is no such lease.
  Task<bool> set_draining(std::string name, bool is_draining);

  Task<std::optional<Lease>> find(std::string name);
  Task<std::vector<Lease>> of_workers();

  /// For the leader of that term.
  static store::Fence fence(Epoch epoch, Duration patience);

 private:
  Tables& tables_;
};

}  // namespace roost::fleet
