#pragma once

#include <deque>

#include "identity/caller.hpp"
#include "store/database.hpp"

namespace roost::identity {

/// Tells what is under way that its token, device or user is no longer good.
class Revocations {
 public:
  /// For Caller::revocations_seen. Take it before the credential is looked up.
  std::int64_t count() const { return count_; }

  /// Once the transaction commits. `id` is a token's, a device's or a user's.
  void announce(store::Transaction& sql, std::string id);

  /// Ends only by throwing `unauthorized`: at a revocation, or when the credential expires.
  Task<> cut(Caller caller);

 private:
  Task<> until_revoked(const Caller& caller);

  std::int64_t count_ = 0;
  std::deque<std::string> latest_;  ///< The newest first.
  Condition changed_;
};

}  // namespace roost::identity
