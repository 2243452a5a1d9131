#pragma once

#include "base/peek.hpp"
#include "http/message.hpp"

namespace roost::model {

/// Why one try at a reply failed.
struct Failure {
  std::optional<int> status;
  std::string text;
  bool is_passing = true;    ///< The same request may work later.
  bool is_overflow = false;  ///< The conversation does not fit.
  bool is_refusal = false;   ///< Something else in the request is at fault.
  std::optional<Duration> retry_after;
};

/// For an HTTP error, by the rules that Anthropic and OpenAI document for their own clients.
Failure failure_of(int status, const http::Headers& headers, std::string_view body);

/// For an error in the middle of a stream.
Failure failure_of(Peek error);

/// How long to wait after try number `tries`. Nothing if that was the last.
std::optional<Duration> next_delay(const Failure& failure, int tries);

}  // namespace roost::model
