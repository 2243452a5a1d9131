#include "api/throttle.hpp"

#include "base/error.hpp"

namespace roost::api {

void Throttle::admit(const UserId& user) {
  if (rate_ == 0) return;
  const auto time = Clock::now();
  if (time - swept_at_ > 1min) {
    std::erase_if(paid_until_, [&](const auto& entry) { return entry.second < time; });
    swept_at_ = time;
  }
  auto& paid_until = paid_until_[user];
  const auto next = std::max(paid_until, time) + Clock::duration(1s) / rate_;
  if (next > time + 10s) fail(ErrorKind::busy, "a user may make {} requests a second (request_rate); slow down", rate_);
  paid_until = next;
}

std::shared_ptr<void> Throttle::open_stream(const UserId& user, bool is_limited) {
  if (is_limited && streams_[user] >= most_streams)
    fail(ErrorKind::busy, "a user may have {} streams open; close some", most_streams);
  ++streams_[user];
  ++open_streams_;
  return {nullptr, [this, user](void* /*nothing*/) {
            if (--streams_[user] == 0) streams_.erase(user);
            --open_streams_;
          }};
}

}  // namespace roost::api
