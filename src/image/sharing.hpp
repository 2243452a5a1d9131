#pragma once

#include <set>

#include "image/image_store.hpp"

namespace roost::image {

/// Makes what is in this host's image store known to others. This one, for a host on its own, does nothing.
class Sharing {
 public:
  virtual ~Sharing() = default;

  /// Before anything records a use of it.
  virtual Task<> share(Digest /*blob*/) { co_return; }

  // Each before the same change in the store itself.
  virtual Task<> name(Image /*image*/) { co_return; }
  virtual Task<> remove_name(std::string /*name*/) { co_return; }

  /// Lets go of the blobs that have no name, and are not among these.
  virtual Task<> keep_only(std::set<std::string> /*needed*/) { co_return; }
};

}  // namespace roost::image
