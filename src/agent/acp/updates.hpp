#pragma once

#include "agent/events.hpp"
#include "base/peek.hpp"

namespace roost::agent {

/// A tool call that a harness has begun and not ended.
struct OpenAction : Action {
  std::string output;
  bool is_denied = false;
  bool has_changed = false;  ///< Since the last event about it.
};
BOOST_DESCRIBE_STRUCT(OpenAction, (Action), (output, is_denied, has_changed))

/// What is half told in a turn. It is stored with each batch of events.
struct Untold {
  std::string message;
  std::map<std::string, OpenAction> actions;
};
BOOST_DESCRIBE_STRUCT(Untold, (), (message, actions))

/// Turns what a harness says of its work, in ACP's `session/update`, into events.
class Updates {
 public:
  Updates(Untold& untold, std::vector<session::Entry>& entries) : untold_(untold), entries_(entries) {}

  void take(Peek update);

  /// Takes in what an update or a request for permission says of a tool call, and begins it if it is new.
  OpenAction& note_action(Peek call);

  /// One event for each call that has changed, however often: a few bytes must not cost a whole event each time.
  void tell_changes();

  /// Ends the message, and every tool call that is still open.
  void close(ActionStatus status);

 private:
  void end_message();
  void take_action(Peek update, bool is_new);
  void finish_action(const OpenAction& action, ActionStatus status);

  Untold& untold_;
  std::vector<session::Entry>& entries_;
};

}  // namespace roost::agent
