#pragma once

// The client's side of the Agent Client Protocol, version 1, as a value that does no I/O. So all of it can be stored
// with the events that it has led to, and go on from there after a crash. It is a stored format: add fields only.

#include "agent/acp/updates.hpp"

namespace roost::agent {

/// The one request of ours that is open.
BOOST_DEFINE_ENUM_CLASS(Asking, nothing, initialize, authenticate, reopen, open, mode, prompt)

/// A request of the harness's that waits for a person.
struct Permission {
  ApprovalId approval;
  Json request;
  std::string call;
  std::string deed;  ///< The same for the same action, also when a new process asks.
  std::string description;
  std::string yes;  ///< The ids of its options.
  std::string no;
};
BOOST_DESCRIBE_STRUCT(Permission, (), (approval, request, call, deed, description, yes, no))

/// What a turn wants of the harness.
struct Wishes {
  std::string prompt;
  std::string mode;
  std::string auth_method;
  Json mcp_servers;
  bool asks_user = false;
};
BOOST_DESCRIBE_STRUCT(Wishes, (), (prompt, mode, auth_method, mcp_servers, asks_user))

/// What lasts as long as the harness's process.
struct Connection {
  std::string outbox;  ///< What it may not have had yet.
  std::int64_t last_id = 0;
  Asking asking = Asking::nothing;
  std::string reopen_method;
  bool is_open = false;
  std::string wished_mode;
  std::vector<std::string> modes;
};
BOOST_DESCRIBE_STRUCT(Connection, (), (outbox, last_id, asking, reopen_method, is_open, wished_mode, modes))

/// What lasts for one turn.
struct Errand {
  Wishes wishes;
  Untold untold;
  std::vector<Permission> permissions;
  std::map<std::string, bool> rulings;  ///< By deed: answers to requests that a dead process made.
  std::int64_t garbled_lines = 0;
  bool is_heard = false;     ///< The harness has said something about it.
  bool has_replied = false;  ///< With words or a tool call.
  bool has_left_mode = false;
  bool is_cancelling = false;
  std::optional<session::Outcome> outcome;
};
BOOST_DESCRIBE_STRUCT(Errand, (),
                      (wishes, untold, permissions, rulings, garbled_lines, is_heard, has_replied, has_left_mode,
                       is_cancelling, outcome))

class Dialogue {
 public:
  std::string session;  ///< The harness's own id for the conversation.
  std::string mode;
  std::string commands;  ///< A hash of those that were last told.
  Connection connection;
  Errand errand;

  // For the caller to take, and store with the rest.
  std::vector<session::Entry> entries;
  std::vector<std::pair<ApprovalId, approval::Question>> questions;

  /// Sends the next request towards the prompt, unless one is open.
  void advance();

  /// A line of the harness's output. Returns whether it was a message.
  bool take(std::string_view line);

  /// Call it before the entries are stored.
  void end_batch() { updates().tell_changes(); }

  void answer(const ApprovalId& approval, bool is_yes);
  void cancel();

  /// Ends the turn.
  void conclude(session::Outcome outcome);

  /// The process is gone, and so are its requests. Their approvals stay in `errand`.
  void lose_process();

  /// After that, with all of them answered: the next process is told of the answers, and is held to them.
  void carry_over(const std::map<ApprovalId, bool>& answers, const std::string& task);

 private:
  void send(JsonObject message);
  void request(Asking asking, std::string_view method, JsonObject parameters);
  void open_session();
  void take_response(Peek result, Peek error);
  void take_greeting(Peek result);
  void take_update(Peek parameters);
  void take_permission(const Json& id, Peek parameters);
  void take_stop(Peek reason);
  void note_mode(const std::string& current);
  void rule(const Permission& permission, bool is_yes);
  Updates updates() { return {errand.untold, entries}; }
};
BOOST_DESCRIBE_STRUCT(Dialogue, (), (session, mode, commands, connection, errand))

}  // namespace roost::agent
