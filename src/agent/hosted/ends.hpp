#pragma once

#include "agent/hosted/tool.hpp"

namespace roost::agent {

/// The two ends of an output of any length.
class Ends {
 public:
  void add(std::string_view bytes) {
    const auto taken = bytes.substr(0, half - head_.size());
    head_ += taken;
    tail_ += bytes.substr(taken.size());
    if (tail_.size() > half) skip(0, tail_.size() - half);
  }

  void skip(std::int64_t unseen, std::size_t of_tail) {
    left_out_ += unseen + static_cast<std::int64_t>(of_tail);
    tail_.erase(0, of_tail);
  }

  std::string text() const {
    return to_utf8(head_ + (left_out_ > 0 ? fmt::format("\n[{} bytes left out]\n", left_out_) : "") + tail_);
  }

 private:
  static constexpr std::size_t half = (largest_result - 500) / 2;

  std::string head_;
  std::string tail_;
  std::int64_t left_out_ = 0;
};

}  // namespace roost::agent
