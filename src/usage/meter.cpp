#include "usage/meter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "base/text.hpp"

namespace roost::usage {
namespace {

/// Far above any real reply, and low enough that sums over many cannot overflow.
constexpr double most_tokens = 1e9;

/// The counts as the APIs give them. Streams repeat them, as running totals.
struct Counts {
  std::int64_t prompt = 0;  ///< Cached tokens are always part of this one.
  std::int64_t input = 0;
  std::int64_t tool_input = 0;
  std::int64_t output = 0;
  std::int64_t thoughts = 0;
  std::int64_t total = 0;
  std::int64_t read_within = 0;  ///< Part of `input`, as OpenAI counts.
  std::int64_t written_within = 0;
  std::int64_t read_beside = 0;  ///< Not part of `input`, as Anthropic counts.
  std::int64_t written_beside = 0;
};

constexpr auto count_paths = std::to_array<std::pair<std::string_view, std::int64_t Counts::*>>({
    {"usage/input_tokens", &Counts::input},
    {"usage/output_tokens", &Counts::output},
    {"usage/cache_read_input_tokens", &Counts::read_beside},
    {"usage/cache_creation_input_tokens", &Counts::written_beside},
    {"usage/input_tokens_details/cached_tokens", &Counts::read_within},
    {"usage/input_tokens_details/cache_write_tokens", &Counts::written_within},
    {"usage/prompt_tokens", &Counts::prompt},
    {"usage/completion_tokens", &Counts::output},
    {"usage/total_tokens", &Counts::total},
    {"usage/prompt_tokens_details/cached_tokens", &Counts::read_within},
    {"usage/prompt_tokens_details/cache_write_tokens", &Counts::written_within},
    {"usageMetadata/promptTokenCount", &Counts::prompt},
    {"usageMetadata/toolUsePromptTokenCount", &Counts::tool_input},
    {"usageMetadata/cachedContentTokenCount", &Counts::read_within},
    {"usageMetadata/candidatesTokenCount", &Counts::output},
    {"usageMetadata/thoughtsTokenCount", &Counts::thoughts},
});

/// Keeps the values that matter. It goes by their whole path, so nothing that the model wrote, which lies under other
/// keys, can pass for one.
class Tally {
 public:
  void take_string(std::string_view path, const std::string& text) {
    path = unwrapped(path);
    if ((path == "model" || path == "modelVersion") && !text.empty()) model_ = text;
  }

  void take_literal(std::string_view path, const std::string& text) {
    const auto* found = std::ranges::find(count_paths, unwrapped(path), [](const auto& one) { return one.first; });
    if (found == count_paths.end()) return;
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    if (*end != '\0' || std::isnan(number)) return;
    is_reported_ = true;
    // Some servers write 0 for a count that they gave earlier.
    if (number >= 1) counts_.*found->second = static_cast<std::int64_t>(std::min(number, most_tokens));
  }

  Reading reading() const {
    Reading result;
    result.model = printable(to_utf8(model_));
    result.is_reported = is_reported_;
    result.cache_read = std::max(counts_.read_within, counts_.read_beside);
    result.cache_write = std::max(counts_.written_within, counts_.written_beside);
    result.output = counts_.output + counts_.thoughts;
    if (counts_.prompt > 0) {
      result.input = counts_.prompt - result.cache_read - result.cache_write;
      // Some servers of the chat API count reasoning in the total alone.
      result.output = std::max(result.output, counts_.total - counts_.prompt);
    } else {
      result.input = counts_.input - counts_.read_within - counts_.written_within;
    }
    result.input = std::max<std::int64_t>(result.input, 0) + counts_.tool_input;
    return result;
  }

 private:
  /// The events of Messages and Responses carry the reply under one key.
  static std::string_view unwrapped(std::string_view path) {
    for (const std::string_view wrapper : {"message/", "response/"}) {
      if (path.starts_with(wrapper)) return path.substr(wrapper.size());
    }
    return path;
  }

  Counts counts_;
  std::string model_;
  bool is_reported_ = false;
};

/// Finds the shallow values of JSON text. A real parser gives up at a size, a depth or a broken character, all of which
/// the model chooses, and so it could be made to hide the counts that follow.
class JsonScanner {
 public:
  void take(char byte, Tally& tally) {
    if (in_string_) return take_in_string(byte, tally);
    if (std::string_view("\"{}[]:, \t\r\n").find(byte) == std::string_view::npos) return keep(byte);
    if (!token_.empty() && is_at_value()) tally.take_literal(path(), token_);
    token_.clear();
    if (byte == '"') {
      in_string_ = true;
    } else if (byte == '{' || (byte == '[' && depth_ > 0)) {  // An outermost array is only a list of replies.
      ++depth_;
      if (is_shallow()) level() = {.is_object = byte == '{'};
    } else if ((byte == '}' || byte == ']') && depth_ > 0) {
      --depth_;
    } else if ((byte == ':' || byte == ',') && is_shallow()) {
      level().is_past_key = byte == ':';
    }
  }

 private:
  struct Level {
    bool is_object = false;
    bool is_past_key = false;
    std::string key = {};
  };

  static constexpr std::size_t longest_token = 200;

  void take_in_string(char byte, Tally& tally) {
    const bool is_escaped = std::exchange(after_backslash_, false);
    if (is_escaped || (byte != '"' && byte != '\\')) return keep(byte);
    after_backslash_ = byte == '\\';
    if (after_backslash_) return;
    in_string_ = false;
    if (is_at_value()) {
      tally.take_string(path(), token_);
    } else if (is_shallow() && level().is_object) {
      level().key = token_;
    }
    token_.clear();
  }

  void keep(char byte) {
    if (token_.size() < longest_token) token_ += byte;
  }

  bool is_shallow() const { return depth_ > 0 && depth_ <= levels_.size(); }
  bool is_at_value() { return is_shallow() && level().is_object && level().is_past_key; }
  Level& level() { return levels_[depth_ - 1]; }

  /// The keys that lead here. An array has an empty one.
  std::string path() const {
    std::string keys = levels_[0].key;
    for (std::size_t index = 1; index < depth_; ++index) keys.append("/").append(levels_[index].key);
    return keys;
  }

  std::array<Level, 4> levels_;
  std::size_t depth_ = 0;
  std::string token_;
  bool in_string_ = false;
  bool after_backslash_ = false;
};

}  // namespace

bool is_inference_path(std::string_view path) {
  static constexpr auto endings = std::to_array<std::string_view>(
      {"/messages", "/completions", "/responses", "/responses/compact", ":generateContent", ":streamGenerateContent"});
  path = path.substr(0, path.find('?'));
  return std::ranges::any_of(endings, [&](std::string_view ending) { return path.ends_with(ending); });
}

struct Meter::State {
  enum class Framing { unknown, json, events };

  void take(char byte) {
    if (framing == Framing::unknown) {
      constexpr std::string_view space_or_byte_order_mark = " \t\r\n\xEF\xBB\xBF";
      if (space_or_byte_order_mark.find(byte) != std::string_view::npos) return;
      framing = byte == '{' || byte == '[' ? Framing::json : Framing::events;
    }
    if (framing == Framing::json) return scanner.take(byte, tally);

    const bool follows_return = std::exchange(after_return, byte == '\r');
    if (byte == '\n' && follows_return) return;
    if (byte == '\n' || byte == '\r') return end_line();
    if (line_start.size() < data_field.size()) {
      line_start += byte;
    } else if (line_start == data_field) {
      scanner.take(byte, tally);
    }
  }

  /// An empty line ends an event, so a broken one does not spoil the next.
  void end_line() {
    if (line_start.empty()) scanner = {};
    if (line_start == data_field) scanner.take('\n', tally);
    line_start.clear();
  }

  static constexpr std::string_view data_field = "data:";

  Framing framing = Framing::unknown;
  std::string line_start;
  bool after_return = false;
  JsonScanner scanner;
  Tally tally;
};

Meter::Meter() : state_(std::make_unique<State>()) {}
Meter::Meter(Meter&&) noexcept = default;
Meter& Meter::operator=(Meter&&) noexcept = default;
Meter::~Meter() = default;

void Meter::feed(std::string_view bytes) {
  for (const char byte : bytes) state_->take(byte);
}

Reading Meter::finish() {
  return state_->tally.reading();
}

}  // namespace roost::usage
