#pragma once

// For unit tests.

#include <gtest/gtest.h>

#include "base/async.hpp"
#include "base/error.hpp"
#include "base/file.hpp"

namespace roost::testing {

/// Runs a coroutine lambda, which stays alive until it ends.
template <class Body>
void run(Body body) {
  run_event_loop(body());
}

/// The Error that `action` throws.
template <class Action>
Error error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "nothing was thrown";
  return {ErrorKind::internal, ""};
}

template <class T>
Task<Error> failure_of(Task<T> task) {
  try {
    co_await std::move(task);
  } catch (const Error& error) {
    co_return error;
  }
  ADD_FAILURE() << "nothing was thrown";
  co_return Error(ErrorKind::internal, "");
}

inline bool mentions(const Error& error, std::string_view text) {
  return std::string_view(error.what()).find(text) != std::string_view::npos;
}

inline ScratchFolder temporary_folder() {
  return ScratchFolder(fs::temp_directory_path() / fmt::format("roost-unit-tests-{}", ::getuid()));
}

}  // namespace roost::testing
