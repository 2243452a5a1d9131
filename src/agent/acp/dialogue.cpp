#include "agent/acp/dialogue.hpp"

#include "base/digest.hpp"

namespace roost::agent {
namespace {

using session::Outcome;
using session::TurnStatus;

constexpr std::size_t most_permissions = 20;
constexpr std::int64_t most_garbled_lines = 2000;

std::string explain(Peek error) {
  const auto data = error["data"] ? " " + json_text(error["data"].json()) : "";
  return printable(error["message"].text() + data, 1500);
}

std::string option_of(Peek options, std::initializer_list<std::string_view> kinds) {
  for (const auto kind : kinds) {
    for (const auto option : options.items()) {
      if (option["kind"] == kind) return option["optionId"].text();
    }
  }
  return {};
}

/// Of a command, only the words for the user may differ, since a model rarely writes those the same way twice.
std::string deed_of(const Action& action) {
  auto input = action.input;
  if (Peek(input)["command"]) input.as_object().erase("description");
  std::map<std::string, Json> sorted;
  if (input.is_object()) sorted = from_json<decltype(sorted)>(input);
  const auto what = !sorted.empty() ? encode(sorted) : action.title + json_text(input);
  return sha256(action.kind + (action.kind == "edit" && !action.diffs.empty() ? encode(action.diffs) : what));
}

}  // namespace

void Dialogue::send(JsonObject message) {
  message["jsonrpc"] = "2.0";
  connection.outbox += json_text(message) + "\n";
}

void Dialogue::request(Asking asking, std::string_view method, JsonObject parameters) {
  connection.asking = asking;
  send({{"id", ++connection.last_id}, {"method", method}, {"params", std::move(parameters)}});
}

void Dialogue::advance() {
  if (connection.asking != Asking::nothing || errand.outcome) return;
  const auto& wishes = errand.wishes;
  if (connection.last_id == 0) {
    // Offered no files or terminals, it uses the machine's itself. Without notices, its warnings pass for its reply.
    const JsonObject capabilities{{"session", JsonObject{{"notices", JsonObject()}}}};
    request(Asking::initialize, "initialize", {{"protocolVersion", 1}, {"clientCapabilities", capabilities}});
  } else if (!connection.is_open) {
    open_session();
  } else if (!wishes.mode.empty() && wishes.mode != connection.wished_mode) {
    request(Asking::mode, "session/set_mode", {{"sessionId", session}, {"modeId", wishes.mode}});
  } else {
    const boost::json::array prompt{JsonObject{{"type", "text"}, {"text", wishes.prompt}}};
    request(Asking::prompt, "session/prompt", {{"sessionId", session}, {"prompt", prompt}});
  }
}

void Dialogue::open_session() {
  JsonObject parameters{{"cwd", "/workspace"}, {"mcpServers", errand.wishes.mcp_servers}};
  if (!session.empty() && connection.reopen_method.empty()) {
    entries.emplace_back(text_event("notice", "this agent cannot resume a conversation, so it begins a new one"));
    session.clear();
  }
  if (session.empty()) return request(Asking::open, "session/new", std::move(parameters));
  parameters["sessionId"] = session;
  request(Asking::reopen, connection.reopen_method, std::move(parameters));
}

bool Dialogue::take(std::string_view line) {
  if (trim(line).empty()) return false;
  const auto json = try_parse_json(line).value_or(nullptr);
  const Peek message(json);
  const auto id = message["id"];
  if (!message["method"] && !(id && message["jsonrpc"])) {
    if (++errand.garbled_lines <= 3) {
      entries.emplace_back(
          text_event("notice", "the agent printed something that is not ACP: " + printable(line, 300)));
    }
    if (errand.garbled_lines > most_garbled_lines)
      fail(ErrorKind::protocol, "the agent keeps printing what is not ACP");
    return false;
  }

  if (!message["method"]) {
    if (id.integer() == connection.last_id) take_response(message["result"], message["error"]);
  } else if (message["method"] == "session/update") {
    take_update(message["params"]);
  } else if (id && message["method"] == "session/request_permission") {
    take_permission(bounded(id.json(), 1000), message["params"]);
  } else if (id) {
    send({{"id", id.json()}, {"error", JsonObject{{"code", -32601}, {"message", "Method not found"}}}});
  }
  return true;
}

void Dialogue::take_response(Peek result, Peek error) {
  const auto asking = std::exchange(connection.asking, Asking::nothing);
  errand.is_heard = true;
  if (error && asking == Asking::reopen) {
    entries.emplace_back(
        text_event("notice", "the agent could not resume its conversation, and begins a new one: " + explain(error)));
    session.clear();
  } else if (error && asking == Asking::mode) {
    conclude({.status = TurnStatus::failed,
              .error = fmt::format("the agent refused the mode {}; its modes are: {}", errand.wishes.mode,
                                   join(connection.modes, ", "))});
  } else if (error && asking == Asking::prompt) {
    conclude(errand.is_cancelling
                 ? Outcome{TurnStatus::cancelled}
                 : Outcome{.status = TurnStatus::failed, .error = "the agent failed: " + explain(error)});
  } else if (error) {
    fail(ErrorKind::unavailable, "the agent could not start: {}", explain(error));
  } else if (asking == Asking::initialize) {
    take_greeting(result);
  } else if (asking == Asking::open || asking == Asking::reopen) {
    if (asking == Asking::open) session = result["sessionId"].text();
    if (session.empty()) fail(ErrorKind::protocol, "the agent gave its session no id");
    connection.is_open = true;
    for (const auto one : result["modes"]["availableModes"].items())
      connection.modes.push_back(printable(one["id"].text(), 100));
    if (errand.wishes.mode.empty()) note_mode(result["modes"]["currentModeId"].text());
  } else if (asking == Asking::mode) {
    connection.wished_mode = errand.wishes.mode;
    note_mode(errand.wishes.mode);
  } else if (asking == Asking::prompt) {
    take_stop(result["stopReason"]);
  }
  advance();
}

void Dialogue::take_greeting(Peek result) {
  if (result["protocolVersion"].integer() != 1) fail(ErrorKind::protocol, "the agent does not speak version 1 of ACP");
  const auto capabilities = result["agentCapabilities"];
  if (capabilities["loadSession"].is_true()) connection.reopen_method = "session/load";
  if (capabilities["sessionCapabilities"]["resume"]) connection.reopen_method = "session/resume";
  if (const auto& method = errand.wishes.auth_method; !method.empty())
    request(Asking::authenticate, "authenticate", {{"methodId", method}});
}

void Dialogue::take_update(Peek parameters) {
  const auto update = parameters["update"];
  const bool is_prompted = connection.asking == Asking::prompt;
  if (update["sessionUpdate"] == "current_mode_update") {
    if (is_prompted) note_mode(update["currentModeId"].text());
    errand.has_left_mode = errand.has_left_mode || is_prompted;
  } else if (update["sessionUpdate"] == "available_commands_update") {
    const auto hash = sha256(json_text(update["availableCommands"].json()));
    if (std::exchange(commands, hash) != hash) updates().take(update);
  } else if (is_prompted || update["sessionUpdate"] == "notice") {
    // Before the prompt, a harness replays what is in the log already.
    errand.is_heard = true;
    if (update["sessionUpdate"] == "agent_message_chunk" || update["sessionUpdate"] == "tool_call")
      errand.has_replied = true;
    updates().take(update);
  }
}

void Dialogue::note_mode(const std::string& current) {
  if (current.empty() || mode == printable(current, 100)) return;
  mode = printable(current, 100);
  entries.emplace_back(session::NewEvent{"mode", JsonObject{{"mode", mode}, {"modes", to_json(connection.modes)}}});
}

void Dialogue::take_permission(const Json& id, Peek parameters) {
  errand.is_heard = true;
  auto& action = updates().note_action(parameters["toolCall"]);
  // Gemini gives a command only as a title, which is cut short, and a person must see all of what they allow.
  if (const auto title = parameters["toolCall"]["title"]; title && action.input.is_null() && action.kind == "execute")
    action.input = JsonObject{{"command", clip(title.text(), largest_field)}};
  const Permission permission{
      ApprovalId::generate(),
      id,
      action.call,
      deed_of(action),
      action.title + " " + clip(action.input.is_null() ? encode(action.diffs) : json_text(action.input), 2000),
      option_of(parameters["options"], {"allow_once", "allow_always"}),
      option_of(parameters["options"], {"reject_once"})};
  if (errand.is_cancelling || errand.permissions.size() >= most_permissions) return rule({.request = id}, false);
  if (const auto ruling = errand.rulings.find(permission.deed); ruling != errand.rulings.end()) {
    rule(permission, ruling->second);
    if (ruling->second) errand.rulings.erase(ruling);
    return;
  }
  // To leave a mode that the user chose, as a plan does once it is written, is the user's to allow.
  if (!errand.wishes.asks_user && action.kind != "switch_mode") return rule(permission, true);
  errand.permissions.push_back(permission);
  questions.emplace_back(permission.approval, permission_for(action));
}

void Dialogue::rule(const Permission& permission, bool is_yes) {
  const auto action = errand.untold.actions.find(permission.call);
  if (action != errand.untold.actions.end()) action->second.is_denied = !is_yes;
  const auto& option = is_yes ? permission.yes : permission.no;
  const auto outcome =
      option.empty() ? JsonObject{{"outcome", "cancelled"}} : JsonObject{{"outcome", "selected"}, {"optionId", option}};
  send({{"id", permission.request}, {"result", JsonObject{{"outcome", outcome}}}});
}

void Dialogue::answer(const ApprovalId& approval, bool is_yes) {
  const auto found = std::ranges::find(errand.permissions, approval, &Permission::approval);
  if (found == errand.permissions.end()) return;
  rule(*found, is_yes);
  errand.permissions.erase(found);
}

void Dialogue::cancel() {
  if (std::exchange(errand.is_cancelling, true)) return;
  send({{"method", "session/cancel"}, {"params", JsonObject{{"sessionId", session}}}});
  for (const auto& permission : std::exchange(errand.permissions, {})) rule({.request = permission.request}, false);
}

void Dialogue::take_stop(Peek reason) {
  if (errand.is_cancelling) return conclude({TurnStatus::cancelled});
  // A harness may end its turn as cancelled at a no.
  if (reason == "cancelled")
    entries.emplace_back(text_event("notice", "the agent stopped there; tell it how to go on"));
  if (reason == "end_turn" || reason == "cancelled") return conclude({});
  conclude({.status = TurnStatus::failed, .error = "the agent stopped early: " + printable(reason.text(), 100)});
}

void Dialogue::conclude(Outcome outcome) {
  for (const auto& permission : std::exchange(errand.permissions, {})) rule({.request = permission.request}, false);
  updates().close(outcome.status == TurnStatus::cancelled ? ActionStatus::cancelled : ActionStatus::interrupted);
  errand.outcome = std::move(outcome);
}

void Dialogue::lose_process() {
  updates().close(errand.is_cancelling ? ActionStatus::cancelled : ActionStatus::interrupted);
  connection = {};
}

void Dialogue::carry_over(const std::map<ApprovalId, bool>& answers, const std::string& task) {
  std::string news = "[From Roost] You were restarted while you waited for the user's permission.\n";
  for (const auto& permission : std::exchange(errand.permissions, {})) {
    const bool is_yes = answers.at(permission.approval);
    errand.rulings[permission.deed] = is_yes;
    news += fmt::format("{}: {}\n",
                        is_yes ? "They allowed this, and it has not run yet, so do it now, unchanged"
                               : "They refused this, so do not do it",
                        permission.description);
  }
  // With the task, since the harness may have died before it had saved that.
  errand.wishes.prompt = news + "Then go on with the task, which was:\n" + task;
}

}  // namespace roost::agent
