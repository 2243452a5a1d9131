#pragma once

#include <map>
#include <optional>

#include "base/id.hpp"
#include "base/units.hpp"

namespace roost::notify {

/// Who is looking at which session. An open connection proves nothing, since a phone that is put away keeps one for
/// minutes. So a viewer says so again and again, and its word lapses.
class Presence {
 public:
  explicit Presence(Duration lease) : lease_(lease) {}

  Duration lease() const { return lease_; }
  void look(const SessionId& session, const std::string& viewer);
  void leave(const SessionId& session, const std::string& viewer);

  /// Nothing if nobody is looking now.
  std::optional<Time> watched_until(const SessionId& session) const;

 private:
  Duration lease_;
  std::map<std::pair<SessionId, std::string>, Time> viewers_;
};

}  // namespace roost::notify
