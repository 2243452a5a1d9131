#include "agent/hosted/toolbox.hpp"

#include <set>

#include "agent/hosted/memory_tools.hpp"
#include "agent/hosted/screen_tools.hpp"

namespace roost::agent {
namespace {

using model::PartKind;

bool is_listed(const std::optional<std::vector<std::string>>& patterns, const std::string& name) {
  return !patterns || std::ranges::any_of(*patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

/// A call with no parameters may come with no text.
Json input_of(const model::Part& call) {
  return trim(call.text).empty() ? JsonObject() : try_parse_json(call.text).value_or(Json(call.text));
}

}  // namespace

Task<> Toolbox::load(const Persona& persona, const Profile& profile) {
  tools_ = file_tools();
  tools_.insert(tools_.begin(), {shell_tool(), fetch_tool()});
  std::ranges::move(memory_tools(turn_.session()), std::back_inserter(tools_));
  std::ranges::move(session_tools(turn_.session()), std::back_inserter(tools_));
  std::ranges::move(co_await screen_tools(services_, turn_), std::back_inserter(tools_));
  for (const auto& tool : co_await services_.tool_servers.tools(turn_.session().owner)) {
    if (tool.rule != ToolRule::deny) tools_.push_back(server_tool(tool));
  }
  std::erase_if(tools_, [&](const Tool& tool) { return !is_listed(persona.tools, tool.name); });
  auto skills = profile.skills;
  std::erase_if(skills, [&](const auto& skill) { return !is_listed(persona.skills, skill.first); });
  if (!skills.empty()) tools_.push_back(skill_tool(std::move(skills)));
}

std::vector<model::ToolDescription> Toolbox::describe() const {
  std::vector<model::ToolDescription> descriptions;
  std::ranges::transform(tools_, std::back_inserter(descriptions), &Tool::describe);
  return descriptions;
}

const Tool* Toolbox::find(const std::string& name) const {
  const auto found = std::ranges::find(tools_, name, &Tool::name);
  return found != tools_.end() ? &*found : nullptr;
}

std::optional<model::Part> Toolbox::next_call() const {
  std::set<std::string_view> answered;
  for (auto message = journal_.messages.rbegin(); message != journal_.messages.rend(); ++message) {
    for (const auto& part : message->parts) {
      if (part.kind == PartKind::result) answered.insert(part.id);
      if (part.kind == PartKind::call && !answered.contains(part.id)) return part;
    }
    if (message->role == model::Role::assistant) break;
  }
  return std::nullopt;
}

Action Toolbox::action_of(const model::Part& call, const Json& input) const {
  Action action{.call = call.id, .name = call.name, .title = call.name, .input = bounded(input, largest_field)};
  const auto* tool = find(call.name);
  if (tool == nullptr) return action;
  action.kind = tool->kind;
  if (tool->find_fault(Peek(input))) return action;
  if (!tool->parameters.empty() && tool->parameters[0].is_required)
    action.title += " " + printable(Peek(input)[tool->parameters[0].name].text());
  if (tool->preview) action.diffs = tool->preview(Peek(input));
  return action;
}

Task<bool> Toolbox::run(model::Part call) {
  const auto input = input_of(call);
  auto action = action_of(call, input);
  if (!journal_.standing.underway) {
    journal_.standing.underway = {call.id};
    journal_.entries.emplace_back(tool_started(action));
    co_await journal_.flush();
    crash_point("tool.started");
  }
  Result result;
  try {
    result = co_await perform({services_, turn_, journal_, action, Peek(input)});
  } catch (const Error& error) {
    const bool is_unknown = error.kind() == ErrorKind::gone || error.kind() == ErrorKind::disconnected;
    result =
        is_unknown
            ? Result{fmt::format("Interrupted, since {}. It may have done any part of its work, and was not run again.",
                                 error.what()),
                     ActionStatus::interrupted}
            : Result{error.what(), error.kind() == ErrorKind::forbidden && action.kind == "fetch"
                                       ? ActionStatus::denied
                                       : ActionStatus::failed};
  }
  crash_point("tool.ran");
  const bool ends_turn = result.ends_turn;
  finish(action, std::move(result));
  co_return ends_turn;
}

Task<Result> Toolbox::perform(const Use& use) {
  const auto* tool = find(use.action.name);
  if (tool == nullptr) fail(ErrorKind::invalid, "There is no tool '{}'.", use.action.name);
  if (const auto fault = tool->find_fault(use.input))
    fail(ErrorKind::invalid, "The arguments are invalid: {}. Nothing was run.", *fault);

  // Once asked, the answer holds though the session stops asking; once begun, it is too late to ask.
  const auto question = permission_for(use.action);
  const bool was_asked = journal_.standing.underway->approvals.contains(question.kind + " " + question.subject);
  if (was_asked || (!tool->is_exempt && use.progress().is_null() && (co_await turn_.options()).ask == true)) {
    if (!was_asked && tool->replaced) {
      if (const auto old = co_await tool->replaced(use)) use.action.diffs.at(0).old_text = clip(*old, largest_field);
    }
    const auto answer = co_await use.ask(permission_for(use.action));
    if (answer.status != approval::Status::approved)
      co_return Result{"The user denied this, and it did not run.", ActionStatus::denied};
  }
  co_return co_await tool->run(use);
}

void Toolbox::finish(const Action& action, Result result) {
  const auto underway = std::exchange(journal_.standing.underway, std::nullopt);
  if (underway) journal_.entries.emplace_back(tool_finished(action, result.status, result.text));
  auto text =
      result.text.empty() ? "[No output]" : clip(result.text, action.name == "skill" ? largest_field : largest_result);
  if (underway && underway->has_new_machine) {
    text.insert(0,
                "[Your machine had expired or was removed. This is a fresh one, without the files and processes that "
                "you had.]\n");
  }
  result.files.insert(result.files.begin(), {.kind = PartKind::result,
                                             .text = text,
                                             .id = action.call,
                                             .is_error = result.status != ActionStatus::completed});
  journal_.messages.push_back({model::Role::user, std::move(result.files)});
}

Task<> Toolbox::close(ActionStatus status) {
  while (const auto call = next_call()) {
    const auto input = input_of(*call);
    auto action = action_of(*call, input);
    const auto* tool = find(call->name);
    try {
      if (journal_.standing.underway && tool != nullptr && tool->abandon)
        co_await tool->abandon({services_, turn_, journal_, action, Peek(input)});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has ended some other way
    }
    finish(action, {fmt::format("The turn was {} before this had a result.", to_string(status)), status});
  }
}

}  // namespace roost::agent
