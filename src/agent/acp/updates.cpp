#include "agent/acp/updates.hpp"

namespace roost::agent {
namespace {

using session::NewEvent;

constexpr std::size_t longest_message = 64 << 10;
constexpr std::size_t most_open_actions = 200;
constexpr std::size_t most_items = 500;
constexpr std::size_t most_diff_bytes = 1 << 20;

std::string text_of(Peek content) {
  if (content["type"] == "text") return content["text"].text();
  return content["resource"]["text"].text() + content["uri"].text();
}

void learn(OpenAction& action, Peek call) {
  const auto set = [&](auto& field, auto value) {
    action.has_changed = action.has_changed || field != value;
    field = std::move(value);
  };
  if (call["name"]) set(action.name, printable(call["name"].text(), 200));
  if (call["kind"]) set(action.kind, printable(call["kind"].text(), 40));
  if (call["title"]) set(action.title, printable(call["title"].text()));
  if (call["rawInput"]) set(action.input, bounded(call["rawInput"].json(), largest_field));
  if (action.name.empty()) action.name = action.kind;

  std::vector<Diff> diffs;
  std::size_t diff_bytes = 0;
  std::vector<std::string> texts;
  for (const auto item : call["content"].items()) {
    if (item["type"] == "content") texts.push_back(text_of(item["content"]));
    if (!(item["type"] == "diff") || diffs.size() >= most_items || diff_bytes > most_diff_bytes) continue;
    auto& diff =
        diffs.emplace_back(printable(item["path"].text()), std::nullopt, clip(item["newText"].text(), largest_field));
    if (item["oldText"]) diff.old_text = clip(item["oldText"].text(), largest_field);
    diff_bytes += diff.path.size() + diff.new_text.size() + diff.old_text.value_or("").size();
  }
  if (!diffs.empty() && to_json(diffs) != to_json(action.diffs)) action.has_changed = true;
  if (!diffs.empty()) action.diffs = std::move(diffs);
  if (const auto raw = call["rawOutput"]; texts.empty() && raw)
    texts = {raw.json().is_string() ? raw.text() : json_text(raw.json())};
  if (!texts.empty()) action.output = clip(join(texts, "\n"), largest_field);

  // Not in the protocol, but the only way in which Codex and pi tell what a command prints.
  for (const char* key : {"terminal_output", "terminal_output_delta"}) {
    if (const auto piece = call["_meta"][key])
      action.output = clip(action.output + piece["data"].text(), largest_field);
  }
}

/// A list of objects, each with two texts that are given new names.
Json list_of(Peek list, const std::map<std::string, std::string>& names) {
  boost::json::array items;
  for (const auto item : list.items()) {
    if (items.size() >= most_items) break;
    auto& fields = items.emplace_back(JsonObject()).as_object();
    for (const auto& [ours, theirs] : names) fields[ours] = printable(item[theirs].text(), 500);
  }
  return items;
}

}  // namespace

void Updates::take(Peek update) {
  const auto type = update["sessionUpdate"];
  if (type == "agent_message_chunk") {
    const auto text = text_of(update["content"]);
    if (!text.empty()) add_reply_piece(entries_, text);
    untold_.message += text;
    if (untold_.message.size() > longest_message) end_message();
  } else if (type == "agent_thought_chunk") {
    if (const auto text = text_of(update["content"]); !text.empty()) add_thought_piece(entries_, text);
  } else if (type == "tool_call" || type == "tool_call_update") {
    take_action(update, type == "tool_call");
  } else if (type == "notice") {
    const auto text = update["title"].text() + " " + update["description"].text();
    entries_.emplace_back(text_event("notice", printable(trim(text), 1500)));
  } else if (type == "plan") {
    entries_.emplace_back(NewEvent{
        "plan", JsonObject{{"entries", list_of(update["entries"], {{"text", "content"}, {"status", "status"}})}}});
  } else if (type == "available_commands_update") {
    const auto commands = list_of(update["availableCommands"], {{"name", "name"}, {"description", "description"}});
    entries_.emplace_back(NewEvent{"commands", JsonObject{{"commands", commands}}});
  }
}

void Updates::take_action(Peek update, bool is_new) {
  const auto id = printable(update["toolCallId"].text(), 200);
  // More about one that has ended.
  if (!is_new && !untold_.actions.contains(id)) return;
  const auto& action = note_action(update);
  if (update["status"] == "completed") finish_action(action, ActionStatus::completed);
  if (update["status"] == "failed") finish_action(action, ActionStatus::failed);
}

OpenAction& Updates::note_action(Peek call) {
  const auto id = printable(call["toolCallId"].text(), 200);
  if (untold_.actions.size() >= most_open_actions && !untold_.actions.contains(id)) close(ActionStatus::interrupted);
  const auto [place, is_new] = untold_.actions.try_emplace(id);
  auto& action = place->second;
  const bool had_changed = action.has_changed;
  action.call = id;
  learn(action, call);
  // The event that ends it has its title and its diffs.
  if (call["status"] == "completed" || call["status"] == "failed") action.has_changed = had_changed;
  if (is_new) {
    end_message();
    entries_.emplace_back(tool_started(action));
    action.has_changed = false;
  }
  return action;
}

void Updates::tell_changes() {
  for (auto& [id, action] : untold_.actions) {
    if (std::exchange(action.has_changed, false))
      entries_.emplace_back(NewEvent{"tool.updated", to_json<Action>(action)});
  }
}

void Updates::finish_action(const OpenAction& action, ActionStatus status) {
  if (action.is_denied && status != ActionStatus::interrupted) status = ActionStatus::denied;
  if (action.has_changed) entries_.emplace_back(NewEvent{"tool.updated", to_json<Action>(action)});
  entries_.emplace_back(tool_finished(action, status, action.output));
  untold_.actions.erase(std::string(action.call));
}

void Updates::end_message() {
  if (!trim(untold_.message).empty()) entries_.emplace_back(assistant_message(untold_.message));
  untold_.message.clear();
}

void Updates::close(ActionStatus status) {
  end_message();
  while (!untold_.actions.empty()) finish_action(untold_.actions.begin()->second, status);
}

}  // namespace roost::agent
