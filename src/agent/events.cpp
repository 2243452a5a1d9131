#include "agent/events.hpp"

namespace roost::agent {

using session::NewEvent;

NewEvent text_event(std::string type, std::string_view text) {
  return {std::move(type), JsonObject{{"text", to_utf8(text)}}};
}

NewEvent assistant_message(std::string_view text) {
  return {"message", JsonObject{{"role", "assistant"}, {"text", text}}};
}

NewEvent tool_started(const Action& action) {
  return {"tool.started", to_json(action)};
}

NewEvent tool_finished(const Action& action, ActionStatus status, std::string_view output) {
  return {"tool.finished", JsonObject{{"call", action.call},
                                      {"name", action.name},
                                      {"title", action.title},
                                      {"status", to_string(status)},
                                      {"output", clip(output, largest_field)},
                                      {"diffs", to_json(action.diffs)}}};
}

void add_reply_piece(std::vector<session::Entry>& entries, std::string_view text) {
  auto* last = entries.empty() ? nullptr : std::get_if<session::OutputBytes>(&entries.back());
  if (last == nullptr) last = &std::get<session::OutputBytes>(entries.emplace_back(session::OutputBytes()));
  last->bytes += text;
}

void add_thought_piece(std::vector<session::Entry>& entries, std::string_view text) {
  auto* last = entries.empty() ? nullptr : std::get_if<NewEvent>(&entries.back());
  if (last == nullptr || last->type != "thought")
    last = &std::get<NewEvent>(entries.emplace_back(text_event("thought", "")));
  last->fields.at("text").as_string().append(text);
}

approval::Question permission_for(const Action& action) {
  return {.kind = "permission",
          .subject = printable(action.call, 200),
          .text = fmt::format("Let the agent do this: {}?", printable(action.title, 500)),
          .details = JsonObject{{"input", action.input}, {"diffs", to_json(action.diffs)}}};
}

}  // namespace roost::agent
