#include "model/failure.hpp"

namespace roost::model {
namespace {

constexpr int most_tries = 8;
constexpr Duration longest_wait = 15min;

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  const auto lower = to_lower(text);
  return std::ranges::any_of(phrases, [&](auto phrase) { return lower.find(phrase) != std::string::npos; });
}

bool tells_of_overflow(std::string_view text) {
  return mentions(text, {"prompt is too long", "context_length_exceeded", "exceed_context_size", "context length",
                         "context window", "context limit", "context size", "exceeds the maximum number of tokens"});
}

std::optional<Duration> retry_after(const http::Headers& headers) {
  for (const auto& [name, unit] : {std::pair("retry-after-ms", "ms"), std::pair("retry-after", "s")}) {
    try {
      if (const auto value = headers.find(name)) return parse_duration(*value + unit);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be a date; then the usual delay holds
    }
  }
  return std::nullopt;
}

std::string message_of(Peek error) {
  return printable(error["message"].text() + error.text(), 600);
}

}  // namespace

Failure failure_of(int status, const http::Headers& headers, std::string_view body) {
  const auto json = try_parse_json(body).value_or(nullptr);
  Failure failure{status, message_of((json.is_array() ? Peek(json).first() : Peek(json))["error"])};
  if (failure.text.empty()) failure.text = printable(trim(body), 300);
  failure.is_overflow = status == 413 || (status != 429 && tells_of_overflow(body));
  failure.is_passing = status == 408 || status == 409 || status == 429 || status >= 500;
  if (const auto advice = headers.find("x-should-retry")) failure.is_passing = *advice == "true";
  // Only the account's owner can cure these, though they come as 429.
  if (failure.is_overflow || mentions(body, {"insufficient_quota", "spend_limit"})) failure.is_passing = false;
  // llama.cpp and Ollama answer 500 to an image, if their model cannot see.
  const bool is_blind = mentions(body, {"image input"});
  failure.is_refusal = status == 400 || status == 422 || is_blind;
  if (is_blind) failure.is_passing = false;
  failure.retry_after = retry_after(headers);
  return failure;
}

Failure failure_of(Peek error) {
  const auto text = json_text(error.json());
  Failure failure{.text = message_of(error), .is_overflow = tells_of_overflow(text)};
  failure.is_passing = !failure.is_overflow && !mentions(text, {"invalid_request", "authentication_error",
                                                                "permission_error", "insufficient_quota"});
  return failure;
}

std::optional<Duration> next_delay(const Failure& failure, int tries) {
  if (!failure.is_passing || tries >= most_tries || failure.retry_after > longest_wait) return std::nullopt;
  if (failure.retry_after) return failure.retry_after;
  // Up to a quarter less, so that sessions which failed together do not come back together.
  const Duration full = 500ms * (1 << (tries - 1));
  return full - full * static_cast<unsigned char>(random_bytes(1)[0]) / 1024;
}

}  // namespace roost::model
