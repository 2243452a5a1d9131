#pragma once

// The events that agents with a model have in common, so that a client cannot tell one kind from another.

#include "approval/approvals.hpp"
#include "session/agent.hpp"

namespace roost::agent {

/// The most that an event holds of a tool's input, of its output, or of one side of a diff.
inline constexpr std::size_t largest_field = 256 << 10;

struct Diff {
  std::string path;
  std::optional<std::string> old_text;  ///< Null for a new file.
  std::string new_text;
};
BOOST_DESCRIBE_STRUCT(Diff, (), (path, old_text, new_text))

/// One use of a tool.
struct Action {
  std::string call;
  std::string name;
  std::string kind = "other";  ///< As ACP names them: read, edit, execute, fetch and so on.
  std::string title;
  Json input;
  std::vector<Diff> diffs;
};
BOOST_DESCRIBE_STRUCT(Action, (), (call, name, kind, title, input, diffs))

BOOST_DEFINE_ENUM_CLASS(ActionStatus, completed, failed, denied, interrupted, cancelled)

session::NewEvent text_event(std::string type, std::string_view text);
session::NewEvent assistant_message(std::string_view text);
session::NewEvent tool_started(const Action& action);
session::NewEvent tool_finished(const Action& action, ActionStatus status, std::string_view output);

/// Each joins its piece to the last entry, if that is of its kind.
void add_reply_piece(std::vector<session::Entry>& entries, std::string_view text);
void add_thought_piece(std::vector<session::Entry>& entries, std::string_view text);

/// The caller says whose it is.
approval::Question permission_for(const Action& action);

}  // namespace roost::agent
