#pragma once

#include "machine/guest.hpp"

namespace roost::api::e2b {

/// A watch on a folder of a machine, which goes on with another connection after a pause.
class Watcher {
 public:
  explicit Watcher(wire::WatchFolder request) : request_(std::move(request)) {}

  /// Unless it is watching on that connection already.
  Task<> open(std::shared_ptr<machine::Guest> guest);

  /// Waits for one.
  Task<wire::FileEvent> next();

  /// Fetches the events of all that has happened so far, for take().
  Task<> catch_up();
  std::vector<wire::FileEvent> take() { return std::exchange(events_, {}); }

 private:
  /// Nothing for the reply that ends a catch-up.
  Task<std::optional<wire::FileEvent>> read();

  wire::WatchFolder request_;
  std::weak_ptr<machine::Guest> guest_;
  std::unique_ptr<ByteStream> stream_;
  std::vector<wire::FileEvent> events_;
  Bytes size_;  ///< Roughly, of `events_`.
  Mutex turn_;
};

}  // namespace roost::api::e2b
