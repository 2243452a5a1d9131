// Anthropic's Messages API.

#include "model/dialect.hpp"

namespace roost::model {
namespace {

using Array = boost::json::array;

const JsonObject cached{{"type", "ephemeral"}};

std::optional<Json> block_of(const Part& part, bool is_own) {
  switch (part.kind) {
    case PartKind::text:
      if (trim(part.text).empty()) return std::nullopt;
      return JsonObject{{"type", "text"}, {"text", part.text}};
    case PartKind::thought:
      // One model may be served over both APIs, and the other keeps no block here.
      return is_own && part.opaque.starts_with('{') ? try_parse_json(part.opaque) : std::nullopt;
    case PartKind::file:
      return JsonObject{
          {"type", part.media_type.starts_with("image/") ? "image" : "document"},
          {"source", JsonObject{{"type", "base64"}, {"media_type", part.media_type}, {"data", part.base64}}}};
    case PartKind::call:
      return JsonObject{{"type", "tool_use"}, {"id", part.id}, {"name", part.name}, {"input", arguments_of(part)}};
    case PartKind::result:
      return JsonObject{
          {"type", "tool_result"}, {"tool_use_id", part.id}, {"content", part.text}, {"is_error", part.is_error}};
  }
  return std::nullopt;
}

class Anthropic final : public Dialect {
 public:
  explicit Anthropic(const Model& model) : model_(model) {}

  std::string url() const override { return model_.url + "/v1/messages"; }

  http::ClientRequest request(const Prompt& prompt, const std::string& key) const override {
    JsonObject body{{"model", model_.id_or_default()},
                    {"max_tokens", model_.max_output.value_or(std::min<std::int64_t>(32'000, model_.context / 6))},
                    {"stream", true}};
    body["system"] = Array{JsonObject{{"type", "text"}, {"text", prompt.instructions}, {"cache_control", cached}}};
    body["messages"] = messages_of(prompt);
    Array tools;
    for (const auto& tool : prompt.tools) {
      tools.push_back(
          JsonObject{{"name", tool.name}, {"description", tool.description}, {"input_schema", tool.input_schema}});
    }
    if (!tools.empty()) body["tools"] = std::move(tools);

    http::ClientRequest request{.method = "POST", .body = json_text(Json(std::move(body)))};
    request.headers.add("anthropic-version", "2023-06-01");
    if (!key.empty()) request.headers.add("x-api-key", key);
    return request;
  }

  void take(Peek event, const Listener& listener) override {
    const auto type = event["type"];
    const auto index = event["index"].integer().value_or(0);
    if (type == "content_block_start") begin_block(blocks_[index], event["content_block"], listener);
    if (type == "content_block_delta") extend_block(blocks_[index], event["delta"], listener);
    if (type == "message_delta" && event["delta"]["stop_reason"]) stop_reason_ = event["delta"]["stop_reason"].text();
    if (type == "message_stop") is_whole_ = true;
  }

  std::optional<Reply> finish() override {
    if (!is_whole_) return std::nullopt;
    Reply reply;
    if (stop_reason_ == "max_tokens" || stop_reason_ == "model_context_window_exceeded") reply.stop = Stop::length;
    if (stop_reason_ == "refusal") reply.stop = Stop::refusal;
    for (auto& [index, block] : blocks_) {
      if (!block.signature.empty()) {
        block.part.opaque =
            json_text(JsonObject{{"type", "thinking"}, {"thinking", block.part.text}, {"signature", block.signature}});
      }
      reply.message.parts.push_back(std::move(block.part));
    }
    return reply;
  }

 private:
  struct Block {
    Part part;
    std::string signature;
  };

  /// The last two of the user's are marked for the cache: one is written now, and the other was at the step before.
  Array messages_of(const Prompt& prompt) const {
    Array messages;
    for (const auto& utterance : utterances_of(prompt, model_)) {
      Array content;
      for (const auto* part : utterance.parts) {
        if (auto block = block_of(*part, utterance.is_own)) content.push_back(std::move(*block));
      }
      if (content.empty()) continue;
      JsonObject message{{"role", to_string(utterance.role)}};
      message["content"] = std::move(content);
      messages.push_back(std::move(message));
    }
    int marks = 0;
    for (auto message = messages.rbegin(); message != messages.rend() && marks < 2; ++message) {
      if (message->at("role") != "user") continue;
      message->as_object()["content"].as_array().back().as_object()["cache_control"] = cached;
      ++marks;
    }
    return messages;
  }

  static void begin_block(Block& block, Peek start, const Listener& listener) {
    auto& part = block.part;
    if (start["type"] == "tool_use")
      part = {.kind = PartKind::call, .id = start["id"].text(), .name = start["name"].text()};
    if (start["type"] == "thinking") part = {PartKind::thought};
    if (start["type"] == "redacted_thinking") part = {.kind = PartKind::thought, .opaque = json_text(start.json())};
    extend_block(block, start, listener);
  }

  static void extend_block(Block& block, Peek delta, const Listener& listener) {
    const auto piece = delta["text"].text() + delta["thinking"].text() + delta["partial_json"].text();
    block.part.text += piece;
    block.signature += delta["signature"].text();
    if (block.part.kind != PartKind::call && !piece.empty()) listener(block.part.kind, piece);
  }

  const Model& model_;
  std::map<std::int64_t, Block> blocks_;
  std::string stop_reason_;
  bool is_whole_ = false;
};

}  // namespace

std::unique_ptr<Dialect> make_anthropic(const Model& model) {
  return std::make_unique<Anthropic>(model);
}

}  // namespace roost::model
