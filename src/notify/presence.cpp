#include "notify/presence.hpp"

namespace roost::notify {

void Presence::look(const SessionId& session, const std::string& viewer) {
  std::erase_if(viewers_, [](const auto& one) { return one.second <= now(); });
  viewers_[{session, viewer}] = now() + lease_;
}

void Presence::leave(const SessionId& session, const std::string& viewer) {
  viewers_.erase({session, viewer});
}

std::optional<Time> Presence::watched_until(const SessionId& session) const {
  std::optional<Time> until;
  for (auto one = viewers_.lower_bound({session, ""}); one != viewers_.end() && one->first.first == session; ++one) {
    if (one->second > until.value_or(now())) until = one->second;
  }
  return until;
}

}  // namespace roost::notify
