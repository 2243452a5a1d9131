// OpenAI's chat completions, which Gemini, Ollama, llama.cpp and vLLM speak too. They cache a prompt's start unasked.

#include "model/dialect.hpp"

namespace roost::model {
namespace {

using Array = boost::json::array;

Json file_content(const Part& part) {
  const auto url = fmt::format("data:{};base64,{}", part.media_type, part.base64);
  if (part.media_type.starts_with("image/"))
    return JsonObject{{"type", "image_url"}, {"image_url", JsonObject{{"url", url}}}};
  return JsonObject{{"type", "file"}, {"file", JsonObject{{"filename", part.name}, {"file_data", url}}}};
}

void add_user(Array& messages, const Utterance& utterance) {
  std::vector<std::string> texts;
  Array files;
  for (const auto* part : utterance.parts) {
    if (part->kind == PartKind::text) texts.push_back(part->text);
    if (part->kind == PartKind::file) files.push_back(file_content(*part));
    if (part->kind != PartKind::result) continue;
    messages.push_back(JsonObject{
        {"role", "tool"}, {"tool_call_id", part->id}, {"content", (part->is_error ? "Error: " : "") + part->text}});
  }
  if (texts.empty() && files.empty()) return;
  // A plain string where it can be, since some servers take nothing else.
  Json content(join(texts, "\n\n"));
  if (!files.empty()) {
    if (!texts.empty()) files.insert(files.begin(), JsonObject{{"type", "text"}, {"text", content}});
    content = std::move(files);
  }
  messages.push_back(JsonObject{{"role", "user"}, {"content", content}});
}

void add_assistant(Array& messages, const Utterance& utterance) {
  JsonObject message{{"role", "assistant"}};
  std::string text;
  Array calls;
  for (const auto* part : utterance.parts) {
    if (part->kind == PartKind::text) text += part->text;
    // A thought goes back in the field that it came in, or some servers refuse the next step.
    const auto field = utterance.is_own ? try_parse_json(part->opaque) : std::nullopt;
    if (part->kind == PartKind::thought && field && field->is_string()) message[field->get_string()] = part->text;
    if (part->kind != PartKind::call) continue;
    JsonObject call{{"id", part->id},
                    {"type", "function"},
                    {"function", JsonObject{{"name", part->name}, {"arguments", json_text(arguments_of(*part))}}}};
    if (field) call["extra_content"] = *field;
    calls.push_back(std::move(call));
  }
  if (text.empty() && calls.empty()) return;
  message["content"] = text.empty() ? Json() : Json(text);
  if (!calls.empty()) message["tool_calls"] = std::move(calls);
  messages.push_back(std::move(message));
}

class OpenAi final : public Dialect {
 public:
  explicit OpenAi(const Model& model) : model_(model) {}

  std::string url() const override {
    return model_.url + (model_.api == Api::gemini ? "/v1beta/openai" : "") + "/chat/completions";
  }

  http::ClientRequest request(const Prompt& prompt, const std::string& key) const override {
    JsonObject body{
        {"model", model_.id_or_default()}, {"stream", true}, {"stream_options", JsonObject{{"include_usage", true}}}};
    // OpenAI has replaced the older name, and other servers know only that.
    const bool is_openai = model_.grant().served_at().host == "api.openai.com";
    if (model_.max_output) body[is_openai ? "max_completion_tokens" : "max_tokens"] = *model_.max_output;

    Array messages;
    messages.push_back(JsonObject{{"role", "system"}, {"content", prompt.instructions}});
    for (const auto& utterance : utterances_of(prompt, model_)) {
      (utterance.role == Role::user ? add_user : add_assistant)(messages, utterance);
    }
    body["messages"] = std::move(messages);
    Array tools;
    for (const auto& tool : prompt.tools) {
      const JsonObject function{
          {"name", tool.name}, {"description", tool.description}, {"parameters", tool.input_schema}};
      tools.push_back(JsonObject{{"type", "function"}, {"function", function}});
    }
    if (!tools.empty()) body["tools"] = std::move(tools);

    http::ClientRequest request{.method = "POST", .body = json_text(Json(std::move(body)))};
    if (!key.empty()) request.headers.add("Authorization", "Bearer " + key);
    return request;
  }

  void take(Peek event, const Listener& listener) override {
    const auto choice = event["choices"].first();
    const auto delta = choice["delta"];
    for (const char* field : {"reasoning_content", "reasoning"}) {
      if (!extend(thought_, delta[field], listener)) continue;
      thought_.opaque = json_text(field);
      break;
    }
    extend(text_, delta["content"], listener);
    if (extend(text_, delta["refusal"], listener)) is_refused_ = true;
    for (const auto piece : delta["tool_calls"].items()) extend_call(piece);
    if (const auto reason = choice["finish_reason"].text(); !reason.empty()) finish_reason_ = reason;
  }

  std::optional<Reply> finish() override {
    if (finish_reason_.empty()) return std::nullopt;
    Reply reply;
    if (finish_reason_ == "length") reply.stop = Stop::length;
    if (finish_reason_ == "content_filter" || is_refused_) reply.stop = Stop::refusal;
    for (auto* part : {&thought_, &text_}) {
      if (!part->text.empty()) reply.message.parts.push_back(std::move(*part));
    }
    std::ranges::move(calls_, std::back_inserter(reply.message.parts));
    return reply;
  }

 private:
  static bool extend(Part& part, Peek piece, const Listener& listener) {
    const auto text = piece.text();
    part.text += text;
    if (!text.empty()) listener(part.kind, text);
    return !text.empty();
  }

  /// Some servers give every call the index 0, or none, and tell them apart by their ids.
  void extend_call(Peek piece) {
    const auto id = piece["id"].text();
    auto [place, is_new] = places_.emplace(piece["index"].integer().value_or(0), calls_.size());
    if (is_new || (!id.empty() && id != calls_[place->second].id)) {
      place->second = calls_.size();
      calls_.push_back({.kind = PartKind::call, .id = id});
    }
    auto& call = calls_[place->second];
    if (call.name.empty()) call.name = piece["function"]["name"].text();
    const auto arguments = piece["function"]["arguments"];
    call.text += arguments.json().is_object() ? json_text(arguments.json()) : arguments.text();
    if (piece["extra_content"]) call.opaque = json_text(piece["extra_content"].json());
  }

  const Model& model_;
  Part thought_{PartKind::thought};
  Part text_;
  std::vector<Part> calls_;
  std::map<std::int64_t, std::size_t> places_;
  std::string finish_reason_;
  bool is_refused_ = false;
};

}  // namespace

std::unique_ptr<Dialect> make_openai(const Model& model) {
  return std::make_unique<OpenAi>(model);
}

}  // namespace roost::model
