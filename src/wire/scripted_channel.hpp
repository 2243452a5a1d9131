#pragma once

// For tests and the fuzzer.

#include <deque>

#include "base/stream.hpp"

namespace roost::wire {

/// Each read gives the next of `arrivals`, and then the end.
struct ScriptedChannel final : ByteStream {
  std::deque<std::string> arrivals;
  std::string written;

  Task<std::size_t> read(std::span<char> into) override {
    co_await sleep_for(0ms);
    if (arrivals.empty()) co_return 0;
    const auto size = arrivals.front().copy(into.data(), into.size());
    if (arrivals.front().erase(0, size).empty()) arrivals.pop_front();
    co_return size;
  }

  Task<> write(std::string_view bytes) override {
    written.append(bytes);
    co_return;
  }

  void close_write() override {}
};

}  // namespace roost::wire
