#pragma once

#include "memory/vaults.hpp"
#include "model/client.hpp"

namespace roost::memory {

class Timeline {
 public:
  struct Parts {
    store::Database& database;
    Vaults& vaults;
    const model::Models& models;
    const model::Client& client;
  };

  static store::Schema schema();

  explicit Timeline(const Parts& parts);

  /// Until it is cancelled.
  Task<> run();

  /// When it returns, each turn that has finished is in the vault.
  Task<> flush(UserId owner);

  Parts parts_;
};

}  // namespace roost::memory
