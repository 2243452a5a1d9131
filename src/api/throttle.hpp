#pragma once

#include <map>
#include <memory>

#include "base/id.hpp"
#include "base/units.hpp"

namespace roost::api {

/// Keeps one user from taking the server for themselves. Each refusal is a `busy` error, at once.
class Throttle {
 public:
  static constexpr int most_streams = 1000;

  /// `rate` is in requests a second, and 0 is no limit. A burst may use up ten seconds' worth.
  explicit Throttle(int rate) : rate_(rate) {}

  void admit(const UserId& user);

  /// It counts as open while the result lives.
  std::shared_ptr<void> open_stream(const UserId& user, bool is_limited);
  std::int64_t open_streams() const { return open_streams_; }

 private:
  int rate_;
  std::map<UserId, Clock::time_point> paid_until_;
  Clock::time_point swept_at_;
  std::map<UserId, int> streams_;
  std::int64_t open_streams_ = 0;
};

}  // namespace roost::api
