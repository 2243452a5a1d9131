#pragma once

// Structured concurrency on one event loop. Only this folder and the sockets of src/http see Asio's I/O objects, so
// other files stay quick to compile.
//
// A Task starts when it is awaited. Once it is cancelled, each co_await in it throws; use finally() to clean up.

#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/units.hpp"

namespace roost {

template <class T = void>
using Task = boost::asio::awaitable<T>;

/// Runs an event loop on this thread until `main` ends, and passes on what it throws.
void run_event_loop(Task<> main);

/// Of the loop that runs on this thread.
boost::asio::any_io_executor current_executor();

Task<> sleep_for(Duration duration);

/// Ends only by being cancelled.
Task<> forever();

/// A condition variable. Wait in a loop that checks the condition.
class Condition {
 public:
  Condition() = default;
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition() { notify(); }

  Task<> wait();
  void notify();

 private:
  struct Waiter;
  std::vector<Waiter*> waiters_;
};

/// Those who wait get it in the order in which they came.
class Mutex {
  struct Unlock {
    void operator()(Mutex* mutex) const;
  };

 public:
  using Guard = std::unique_ptr<Mutex, Unlock>;

  Task<Guard> lock();
  bool is_locked() const { return locked_; }

 private:
  struct Waiter;

  bool locked_ = false;
  std::list<Waiter*> waiters_;
};

/// Owns tasks that run beside their parent. What one throws is logged.
class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// Starts it on a later turn of the loop. After close(), it is dropped.
  void spawn(Task<> task);

  /// Waits for every task.
  Task<> join();

  /// Cancels every task and waits for them. An owner calls it before it destroys what they use.
  Task<> close();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Runs `body`, then `cleanup`, also when `body` throws or is cancelled.
Task<> finally(Task<> body, Task<> cleanup);

/// Runs `task` to its end, even if the caller is cancelled meanwhile.
Task<> uncancellable(Task<> task);

/// Ends as the first of the two does, once the other is cancelled and has unwound.
Task<> race(Task<> first, Task<> second);

/// Ends when both have. If one throws, the other is cancelled.
Task<> both(Task<> first, Task<> second);

/// Throws a timeout error, "<what> took more than <limit>".
Task<> within(Duration limit, std::string what, Task<> task);

/// What is `urgent` has threads of its own, and so never waits behind long copies.
enum class Lane { common, urgent };

/// Runs blocking work on the thread pool. It is never abandoned, so it may refer to the caller's variables.
Task<> offload_void(std::function<void()> work, Lane lane = Lane::common);

namespace detail {

template <class T>
Task<> store_result(Task<T> task, std::optional<T>& result) {
  result.emplace(co_await std::move(task));
}

}  // namespace detail

template <class T>
Task<T> within(Duration limit, std::string what, Task<T> task) {
  std::optional<T> result;
  co_await within(limit, std::move(what), detail::store_result(std::move(task), result));
  co_return std::move(result).value();
}

template <class Work, class Result = std::invoke_result_t<Work&>>
Task<Result> offload(Work work) {
  if constexpr (std::is_void_v<Result>) {
    co_await offload_void(std::ref(work));
  } else {
    std::optional<Result> result;
    co_await offload_void([&] { result.emplace(work()); });
    co_return std::move(result).value();
  }
}

/// Catches the given signals for as long as it lives.
class SignalWatcher {
 public:
  explicit SignalWatcher(const std::vector<int>& numbers);
  ~SignalWatcher();

  Task<int> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace roost
