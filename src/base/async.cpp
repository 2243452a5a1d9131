#include "base/async.hpp"

#include <list>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>

#include "base/error.hpp"
#include "base/log.hpp"

namespace roost {
namespace {

namespace asio = boost::asio;

struct EventLoop {
  asio::io_context context{1};
  /// Made on first use: roost-init forks, so it must stay single-threaded.
  std::optional<asio::thread_pool> pool;
  std::optional<asio::thread_pool> urgent_pool;
};

thread_local EventLoop* current_loop = nullptr;

bool is_cancellation(const std::exception& error) {
  const auto* system = dynamic_cast<const boost::system::system_error*>(&error);
  return system != nullptr && system->code() == asio::error::operation_aborted;
}

Task<> start_later(Task<> task) {
  co_await asio::post(current_executor(), asio::use_awaitable);
  co_await std::move(task);
}

/// How a group of tasks ended: the first failure, or else success.
struct Outcome {
  int pending = 0;
  std::exception_ptr error;
  Condition changed;
};

Task<> report(Task<> task, Outcome& outcome) {
  std::exception_ptr error;
  try {
    co_await std::move(task);
  } catch (...) {
    error = std::current_exception();
  }
  if (outcome.pending == 0) co_return;
  outcome.pending = error ? 0 : outcome.pending - 1;
  outcome.error = error;
  outcome.changed.notify();
}

Task<> await_outcome(Outcome& outcome) {
  while (outcome.pending > 0) co_await outcome.changed.wait();
  if (outcome.error) std::rethrow_exception(outcome.error);
}

Task<> run_pair(Task<> first, Task<> second, int needed) {
  Outcome outcome{.pending = needed};
  Scope scope;
  scope.spawn(report(std::move(first), outcome));
  scope.spawn(report(std::move(second), outcome));
  co_await finally(await_outcome(outcome), scope.close());
}

Task<> expire(Duration limit, std::string what) {
  co_await sleep_for(limit);
  fail(ErrorKind::timeout, "{} took more than {}", what, to_string(limit));
}

/// Asio's operations take the awaiting coroutine's cancellation slot unless they are given another.
auto ignoring_cancellation() {
  return asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable);
}

std::exception_ptr run_blocking(const std::function<void()>& work) {
  try {
    work();
    return nullptr;
  } catch (const Error&) {
    return std::current_exception();
  } catch (const std::system_error& error) {
    return std::make_exception_ptr(Error(system_error(error.code().value(), "").kind(), error.what()));
  } catch (const std::exception& error) {
    return std::make_exception_ptr(Error(ErrorKind::internal, error.what()));
  }
}

}  // namespace

void run_event_loop(Task<> main) {
  EventLoop loop;
  current_loop = &loop;
  std::exception_ptr error;
  asio::co_spawn(loop.context, std::move(main), [&](const std::exception_ptr& thrown) {
    error = thrown;
    loop.context.stop();
  });
  loop.context.run();
  current_loop = nullptr;
  if (error) std::rethrow_exception(error);
}

asio::any_io_executor current_executor() {
  return current_loop->context.get_executor();
}

Task<> sleep_for(Duration duration) {
  asio::steady_timer timer(current_executor(), duration);
  co_await timer.async_wait(asio::use_awaitable);
}

Task<> forever() {
  Condition never;
  co_await never.wait();
}

struct Condition::Waiter {
  asio::steady_timer timer{current_executor(), Clock::time_point::max()};
  Condition* condition = nullptr;

  ~Waiter() {
    if (condition != nullptr) std::erase(condition->waiters_, this);
  }
};

Task<> Condition::wait() {
  Waiter waiter{.condition = this};
  waiters_.push_back(&waiter);
  boost::system::error_code error;
  co_await waiter.timer.async_wait(asio::redirect_error(asio::use_awaitable, error));
  if (waiter.condition != nullptr) throw boost::system::system_error(error);
}

void Condition::notify() {
  for (auto* waiter : std::exchange(waiters_, {})) {
    waiter->condition = nullptr;
    waiter->timer.cancel();
  }
}

struct Mutex::Waiter {
  bool was_served = false;
  Guard guard;
  Condition has_turn;
};

/// Only the next is woken. To wake all would cost the square of their number.
void Mutex::Unlock::operator()(Mutex* mutex) const {
  mutex->locked_ = !mutex->waiters_.empty();
  if (!mutex->locked_) return;
  auto* next = mutex->waiters_.front();
  mutex->waiters_.pop_front();
  next->was_served = true;
  next->guard = Guard(mutex);
  next->has_turn.notify();
}

Task<Mutex::Guard> Mutex::lock() {
  if (!std::exchange(locked_, true)) co_return Guard(this);
  Waiter waiter;
  const auto place = waiters_.insert(waiters_.end(), &waiter);
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) {
    if (!waiter.was_served) waiters_.erase(place);
  });
  while (!waiter.was_served) co_await waiter.has_turn.wait();
  co_return std::move(waiter.guard);
}

struct Scope::State {
  std::list<asio::cancellation_signal> tasks;
  bool closed = false;
  Condition ended;

  void cancel() {
    if (std::exchange(closed, true)) return;
    for (auto& task : tasks) task.emit(asio::cancellation_type::terminal);
  }

  static Task<> join(std::shared_ptr<State> state) {
    while (!state->tasks.empty()) co_await state->ended.wait();
  }
};

Scope::Scope() : state_(std::make_shared<State>()) {}

Scope::~Scope() {
  if (current_loop != nullptr) state_->cancel();
}

void Scope::spawn(Task<> task) {
  if (state_->closed) return;
  const auto entry = state_->tasks.emplace(state_->tasks.end());
  auto finished = [state = state_, entry](const std::exception_ptr& thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const std::exception& error) {
      if (!is_cancellation(error)) log::warn("a background task failed: {}", error.what());
    }
    // Later, because this runs inside the task's outermost frame, and its arguments must go before its owner does.
    asio::post(current_executor(), [state, entry] {
      state->tasks.erase(entry);
      state->ended.notify();
    });
  };
  asio::co_spawn(current_executor(), start_later(std::move(task)),
                 asio::bind_cancellation_slot(entry->slot(), std::move(finished)));
}

Task<> Scope::join() {
  return State::join(state_);
}

Task<> Scope::close() {
  state_->cancel();
  if (!state_->tasks.empty()) co_await uncancellable(join());
}

Task<> finally(Task<> body, Task<> cleanup) {
  std::exception_ptr error;
  try {
    co_await std::move(body);
  } catch (...) {
    error = std::current_exception();
  }
  co_await asio::this_coro::throw_if_cancelled(false);
  try {
    co_await uncancellable(std::move(cleanup));
  } catch (...) {
    if (!error) error = std::current_exception();
  }
  co_await asio::this_coro::throw_if_cancelled(true);
  if (error) std::rethrow_exception(error);
}

Task<> uncancellable(Task<> task) {
  co_await asio::co_spawn(current_executor(), std::move(task), ignoring_cancellation());
}

Task<> race(Task<> first, Task<> second) {
  return run_pair(std::move(first), std::move(second), 1);
}

Task<> both(Task<> first, Task<> second) {
  return run_pair(std::move(first), std::move(second), 2);
}

Task<> within(Duration limit, std::string what, Task<> task) {
  return race(std::move(task), expire(limit, std::move(what)));
}

Task<> offload_void(std::function<void()> work, Lane lane) {
  auto& loop = *current_loop;
  auto& pool = lane == Lane::urgent ? loop.urgent_pool : loop.pool;
  if (!pool) pool.emplace(lane == Lane::urgent ? 2 : 8);

  asio::steady_timer done(loop.context, Clock::time_point::max());
  std::exception_ptr error;
  bool finished = false;
  asio::post(*pool, [&, &context = loop.context] {
    error = run_blocking(work);
    asio::post(context, [&] {
      finished = true;
      done.cancel();
    });
  });
  co_await asio::this_coro::throw_if_cancelled(false);
  while (!finished) {
    boost::system::error_code woken;
    co_await done.async_wait(asio::redirect_error(asio::use_awaitable, woken));
  }
  co_await asio::this_coro::throw_if_cancelled(true);
  if (error) std::rethrow_exception(error);
}

struct SignalWatcher::State {
  asio::signal_set signals{current_executor()};
};

SignalWatcher::SignalWatcher(const std::vector<int>& numbers) : state_(std::make_unique<State>()) {
  for (const int number : numbers) state_->signals.add(number);
}

SignalWatcher::~SignalWatcher() = default;

Task<int> SignalWatcher::next() {
  co_return co_await state_->signals.async_wait(asio::use_awaitable);
}

}  // namespace roost
