#pragma once

#include <map>

#include "cli/client.hpp"
#include "session/agent.hpp"

namespace roost::cli {

/// Gives each of a session's events after `after` to `take`, once and in order, until that returns false.
Task<> follow_events(std::string session_path, session::Seq after, std::function<Task<bool>(const Json&)> take,
                     Reconnection reconnection = {});

/// Shows a session of the shell agent to a person, or any session as JSON. A command's bytes go to standard output and
/// standard error as it printed them, and all that Roost has to say goes to standard error.
class Transcript {
 public:
  struct Options {
    bool as_json = false;
    std::optional<session::TurnNumber> only_turn;
  };

  explicit Transcript(const Options& options) : options_(options) {}

  /// Returns whether any message still awaits the end of its turn.
  Task<bool> show(const Json& event);

  /// As a shell would have it, for the last turn that was shown to end.
  int exit_code() const;

 private:
  Task<> render(const session::EventHead& head, const Json& event);
  void remark(std::string_view text);

  Options options_;
  std::map<session::TurnNumber, std::string> open_turns_;
  session::Outcome outcome_;
  bool at_line_start_ = true;
};

}  // namespace roost::cli
