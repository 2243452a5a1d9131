#pragma once

#include "project/services.hpp"

namespace roost::project {

class ImageBuilds {
 public:
  static store::Schema schema();
  explicit ImageBuilds(const Services& services) : services_(services) {}

  /// Until it is cancelled.
  Task<> run();

  const Services& services_;
};

}  // namespace roost::project
