#include "agent/output_batch.hpp"

namespace roost::agent {

void OutputBatch::add(bool is_error, std::string_view bytes) {
  auto& held = held_.at(is_error ? 1 : 0);
  held.append(bytes);
  const auto whole = held.size() - incomplete_utf8_tail(held);
  append(is_error, std::string_view(held).substr(0, whole));
  held.erase(0, whole);
}

void OutputBatch::flush() {
  append(false, std::exchange(held_[0], {}));
  append(true, std::exchange(held_[1], {}));
}

bool OutputBatch::is_full() const {
  return size_ >= (256 << 10) || entries_.size() >= 512;
}

std::vector<session::Entry> OutputBatch::take() {
  size_ = 0;
  return std::exchange(entries_, {});
}

void OutputBatch::append(bool is_error, std::string_view bytes) {
  if (bytes.empty()) return;
  if (entries_.empty() || std::get<session::OutputBytes>(entries_.back()).is_error != is_error) {
    entries_.emplace_back(session::OutputBytes{is_error});
  }
  std::get<session::OutputBytes>(entries_.back()).bytes.append(bytes);
  size_ += bytes.size();
}

}  // namespace roost::agent
