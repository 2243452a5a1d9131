#pragma once

#include "gateway/outbound.hpp"
#include "memory/vaults.hpp"
#include "usage/ledger.hpp"

namespace roost::memory {

class Search {
 public:
  struct Parts {
    store::Database& database;
    Vaults& vaults;
    identity::Secrets& secrets;
    const gateway::Outbound& outbound;
    usage::Ledger& ledger;
  };

  static store::Schema schema();

  explicit Search(const Parts& parts);

  /// Until it is cancelled.
  Task<> run();

  Parts parts_;
};

}  // namespace roost::memory
