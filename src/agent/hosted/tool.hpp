#pragma once

#include "agent/hosted/journal.hpp"
#include "agent/services.hpp"

namespace roost::agent {

/// The most of a tool's output that the model gets at once.
inline constexpr std::size_t largest_result = 30'000;

struct Result {
  std::string text;
  ActionStatus status = ActionStatus::completed;
  std::vector<model::Part> files;
  bool ends_turn = false;
};

/// One call of a tool. After a crash the tool is run again with the same progress, and must do nothing twice.
struct Use {
  const Services& services;
  session::Turn& turn;
  Journal& journal;
  Action& action;
  Peek input;

  Json& progress() const { return journal.standing.underway.value().progress; }

  /// The same for this call in every run, and for no other.
  std::string key() const;

  template <class IdType>
  IdType id(std::string_view prefix) const {
    return IdType::parse(std::string(prefix) + key().substr(0, 12));
  }

  /// The session's machine, which is made if it has none. It is awake for as long as the hold lasts.
  Task<std::pair<std::shared_ptr<machine::Machine>, machine::Access>> wake() const;

  /// Asks once, also across a crash, and waits for as long as it takes.
  Task<approval::Approval> ask(approval::Question question) const;
};

struct Parameter {
  std::string name;
  std::string type;  ///< string, integer, boolean, or array, which is of strings.
  std::string description;
  bool is_required = false;
};

struct Tool {
  std::string name;
  std::string kind;
  std::string description;
  std::vector<Parameter> parameters;

  /// An Error that it throws is its result.
  std::function<Task<Result>(const Use&)> run;

  /// It needs no approval from a session that asks for everything: it changes nothing, or asks by itself.
  bool is_exempt = false;

  /// What it would change, from its input.
  std::function<std::vector<Diff>(Peek)> preview;

  /// When the turn is cancelled, ends what run() has set going.
  std::function<Task<>(const Use&)> abandon;

  /// For a tool that writes a whole file: what that holds now, so that the person who is asked sees what would be lost.
  std::function<Task<std::optional<std::string>>(const Use&)> replaced;

  Json schema;  ///< In place of `parameters`, for a tool that checks its input itself.

  model::ToolDescription describe() const;

  /// What is wrong with the input, in words for the model.
  std::optional<std::string> find_fault(Peek input) const;
};

/// A part for a file that a model can look at, or else a sentence that says why it cannot.
model::Part file_part(const session::Attachment& file);

Tool shell_tool();
Tool fetch_tool();
std::vector<Tool> file_tools();
std::vector<Tool> session_tools(const session::Facts& session);
Tool skill_tool(std::map<std::string, Skill> skills);
Tool server_tool(const ToolInfo& tool);

}  // namespace roost::agent
