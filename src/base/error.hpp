#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>
#include <boost/describe.hpp>

namespace roost {

/// What a caller can do about a failure. The names travel in the wire protocol and in problem documents.
enum class ErrorKind {
  internal,
  invalid,
  unauthorized,
  forbidden,
  not_found,
  conflict,
  gone,  ///< It existed, and will not come back: a command whose machine restarted.
  too_large,
  busy,  ///< A limit was reached. The same call can work later.
  no_space,
  unavailable,
  disconnected,  ///< The peer went away; whether it acted is unknown.
  timeout,
  protocol,
};
BOOST_DESCRIBE_ENUM(ErrorKind, internal, invalid, unauthorized, forbidden, not_found, conflict, gone, too_large, busy,
                    no_space, unavailable, disconnected, timeout, protocol)

/// The one error type. A cancelled coroutine unwinds with another exception, so catching this never swallows a cancel.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }
  int http_status() const;
  int exit_code() const;

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// "cannot <action>: <the system's reason>", with the kind that suits `number`.
Error system_error(int number, std::string_view action);

/// For the words of a program or a library that gives no errno.
inline bool tells_of_full_disk(std::string_view words) {
  return words.find("No space left") != std::string_view::npos;
}

/// Returns the result of a system call, or throws for its errno.
template <class Result, class... Args>
Result check(Result result, fmt::format_string<Args...> action, Args&&... args) {
  if (result >= 0) return result;
  const int number = errno;
  throw system_error(number, fmt::format(action, std::forward<Args>(args)...));
}

/// Kills the process if $ROOST_CRASH_AT names this point, so that tests can crash it between two exact steps.
void crash_point(std::string_view name);

}  // namespace roost
