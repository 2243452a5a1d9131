#pragma once

#include "project/services.hpp"

namespace roost::project {

class GitHub {
 public:
  static store::Schema schema();
  explicit GitHub(const Services& services) : services_(services) {}

  /// Until it is cancelled.
  Task<> run();

  /// Adds what the caller's connection knows, if the repository is on its host.
  Task<gateway::Repository> complete(UserId owner, gateway::Repository repository);

  const Services& services_;
};

}  // namespace roost::project
