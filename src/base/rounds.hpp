#pragma once

#include "base/async.hpp"
#include "base/units.hpp"

namespace roost {

/// Work that is done again whenever it is due, or there is news.
class Rounds {
 public:
  /// Another round starts at once, or as soon as the present one has ended.
  void nudge();

  /// Until it is cancelled. A round gives the time of the next. If it fails, that is logged, and the next waits a
  /// while.
  Task<> run(std::string what, std::function<Task<Time>()> round);

 private:
  Task<> until_news();

  bool has_news_ = false;
  Condition news_;
};

}  // namespace roost
