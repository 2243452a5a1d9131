#pragma once

#include <deque>
#include <string>

#include "wire/messages.hpp"
#include "wire/record.hpp"

namespace roost::guest {

/// A command's recent output, both streams in the order they were read, addressed by offset. Bytes stay for as long as
/// there is room, also after they are acknowledged, so that a reader can come back.
class OutputLog {
 public:
  static constexpr std::size_t largest_piece = 64 << 10;

  struct Piece {
    std::int64_t offset;
    wire::RecordKind stream;
    std::string_view bytes;
  };

  OutputLog(wire::Overflow overflow, std::size_t capacity) : overflow_(overflow), capacity_(capacity) {}

  /// Drops what may be dropped, if that is needed. False means that the writer must wait.
  bool make_room();
  void append(wire::RecordKind stream, std::string_view bytes);
  void acknowledge(std::int64_t offset);
  std::int64_t acknowledged() const { return acknowledged_; }

  /// For wire::Overflow::block_while_read.
  void set_read(bool is_read) { is_read_ = is_read; }

  /// The bytes at `offset`, which must be before end(). If they were dropped, the oldest that remain.
  Piece read(std::int64_t offset) const;
  std::int64_t end() const { return end_; }
  std::size_t memory() const { return memory_; }

 private:
  struct Chunk {
    std::int64_t offset;
    wire::RecordKind stream;
    std::string bytes;

    std::int64_t end() const { return offset + std::ssize(bytes); }
  };

  wire::Overflow overflow_;
  bool is_read_ = true;
  std::size_t capacity_;
  std::deque<Chunk> chunks_;
  std::size_t memory_ = 0;
  std::int64_t end_ = 0;
  std::int64_t acknowledged_ = 0;
};

}  // namespace roost::guest
