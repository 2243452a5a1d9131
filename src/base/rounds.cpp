#include "base/rounds.hpp"

#include "base/error.hpp"
#include "base/log.hpp"

namespace roost {

void Rounds::nudge() {
  has_news_ = true;
  news_.notify();
}

Task<> Rounds::until_news() {
  while (!has_news_) co_await news_.wait();
}

Task<> Rounds::run(std::string what, std::function<Task<Time>()> round) {
  for (;; co_await sleep_for(10s)) {
    try {
      while (true) {
        has_news_ = false;
        const auto next = co_await round();
        co_await race(until_news(), sleep_for(next - now()));
      }
    } catch (const Error& error) {
      log::warn("{} wait: {}", what, error.what());
    }
  }
}

}  // namespace roost
