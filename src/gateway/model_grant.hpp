#pragma once

#include "gateway/rule.hpp"

namespace roost::gateway {

/// The model that a machine's harness works with. The machine may ask it for inference, and for nothing else.
struct ModelGrant {
  std::string name;
  std::string url;
  std::optional<std::string> secret;
  bool reaches_private = false;
  bool is_shared = false;
  std::string id;  ///< As its provider knows it.

  Destination served_at() const;

  /// A machine's loopback is its own, so it knows a model on the host's by a name.
  Destination destination() const;
  std::string url_in_machine() const;

  bool owns(const RequestLine& request) const;
};
BOOST_DESCRIBE_STRUCT(ModelGrant, (), (name, url, secret, reaches_private, is_shared, id))

}  // namespace roost::gateway
