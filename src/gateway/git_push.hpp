#pragma once

// The start of a push in git's smart HTTP protocol (gitprotocol-pack), which says what it would change.

#include "gateway/rule.hpp"
#include "http/message.hpp"

namespace roost::gateway {

struct RefUpdate {
  std::string ref;
  std::string target;  ///< An object's id; all zeros deletes the ref.
};

struct Push {
  std::vector<RefUpdate> updates;
  bool has_side_band = false;
  std::string bytes;  ///< All that was read from the body.

  /// "1a2b… to refs/heads/main, the deletion of refs/tags/v1"
  std::string describe() const;

  /// The body of a reply that rejects every update, which git shows to its user.
  std::string rejection(std::string_view reason) const;
};

bool is_push(const RequestLine& request, const http::Headers& headers);

/// Reads up to the pack. Throws `invalid` for anything but plain updates, such as a signed push.
Task<Push> read_push(ByteSource& body);

}  // namespace roost::gateway
