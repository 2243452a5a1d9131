#pragma once

#include "governance/services.hpp"

namespace roost::governance {

/// Removes users, with all that is theirs. A user is first marked, which locks them out. Every later step can be
/// repeated, so what a failure or a crash interrupts is finished later.
class Removals {
 public:
  explicit Removals(const Services& services) : services_(services) {}

  /// When it returns, nothing is left. If it throws after the mark, it says so.
  Task<> remove(UserId actor, UserId user);

  /// Finishes those that are marked, until it is cancelled.
  Task<> run();

 private:
  Task<> erase(UserId user);
  Task<> end_work(UserId user);
  Task<> tidy();

  /// It exists while a removed user may have left traces that no row speaks for.
  fs::path untidy_mark() const { return services_.home / "untidy"; }

  const Services& services_;
  Mutex turn_;
};

}  // namespace roost::governance
