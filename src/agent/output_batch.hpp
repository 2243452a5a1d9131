#pragma once

#include <array>

#include "session/agent.hpp"

namespace roost::agent {

/// Gathers a command's output into few events, none of which ends in the middle of a character.
class OutputBatch {
 public:
  /// For standard output and standard error: the start of a character whose rest has yet to come.
  using Held = std::array<std::string, 2>;

  explicit OutputBatch(Held held) : held_(std::move(held)) {}

  void add(bool is_error, std::string_view bytes);

  /// At the end of the output, what is held goes out as it is.
  void flush();

  bool is_empty() const { return entries_.empty(); }
  bool is_full() const;
  std::vector<session::Entry> take();

  /// It must be stored with the entries and the offset, or a crash would lose it.
  const Held& held() const { return held_; }

 private:
  void append(bool is_error, std::string_view bytes);

  Held held_;
  std::vector<session::Entry> entries_;
  std::size_t size_ = 0;
};

}  // namespace roost::agent
