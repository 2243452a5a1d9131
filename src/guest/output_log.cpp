#include "output_log.hpp"

#include <algorithm>

namespace roost::guest {

bool OutputLog::make_room() {
  const bool blocks = overflow_ == wire::Overflow::block || (overflow_ == wire::Overflow::block_while_read && is_read_);
  // The last chunk stays, so that read() always has something to give.
  while (memory_ >= capacity_ && chunks_.size() > 1) {
    if (blocks && chunks_.front().end() > acknowledged_) return false;
    memory_ -= sizeof(Chunk) + chunks_.front().bytes.size();
    chunks_.pop_front();
  }
  return true;
}

void OutputLog::append(wire::RecordKind stream, std::string_view bytes) {
  if (chunks_.empty() || chunks_.back().stream != stream ||
      chunks_.back().bytes.size() + bytes.size() > largest_piece) {
    chunks_.push_back({end_, stream, {}});
    memory_ += sizeof(Chunk);
  }
  chunks_.back().bytes.append(bytes);
  memory_ += bytes.size();
  end_ += std::ssize(bytes);
}

void OutputLog::acknowledge(std::int64_t offset) {
  acknowledged_ = std::max(acknowledged_, std::min(offset, end_));
}

OutputLog::Piece OutputLog::read(std::int64_t offset) const {
  const auto chunk = std::ranges::upper_bound(chunks_, offset, {}, &Chunk::end);
  const auto start = std::max(offset, chunk->offset);
  return {start, chunk->stream, std::string_view(chunk->bytes).substr(start - chunk->offset)};
}

}  // namespace roost::guest
