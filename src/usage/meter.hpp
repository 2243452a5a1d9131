#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <boost/describe.hpp>

namespace roost::usage {

struct Tokens {
  std::int64_t input = 0;   ///< Without those that were read from the cache or written to it.
  std::int64_t output = 0;  ///< With reasoning.
  std::int64_t cache_read = 0;
  std::int64_t cache_write = 0;
};
BOOST_DESCRIBE_STRUCT(Tokens, (), (input, output, cache_read, cache_write))

struct Reading : Tokens {
  std::string model;         ///< As the reply names it, if it does.
  bool is_reported = false;  ///< Whether the reply held any count.
  std::string priced_like;   ///< The model whose price holds if this one has none.
};

/// Whether a request to this path makes a model generate. A query is ignored.
bool is_inference_path(std::string_view path);

/// Reads the token counts in the body of one reply of Anthropic's Messages, OpenAI's chat or Responses, or Gemini: a
/// stream of server-sent events, one JSON value, or an array of them. No input makes it throw or grow.
class Meter {
 public:
  Meter();
  Meter(Meter&&) noexcept;
  Meter& operator=(Meter&&) noexcept;
  ~Meter();

  /// The next piece, which may end anywhere.
  void feed(std::string_view bytes);

  /// What was reported so far, also if the reply was cut short.
  Reading finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace roost::usage
