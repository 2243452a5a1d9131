#pragma once

#include <string>
#include <vector>

#include "cli/keys.hpp"

namespace roost::cli {

/// The message that is being typed, which may have several lines, and those typed before it. It draws nothing.
class LineEditor {
 public:
  const std::string& text() const { return text_; }

  /// In bytes, and never inside a character.
  std::size_t cursor() const { return cursor_; }

  /// Ignores the keys that do not edit.
  void press(const Key& key);

  /// Gives the text, and starts anew.
  std::string take();

  /// Adds to the history.
  void remember(const std::string& text);

 private:
  std::size_t before(std::size_t at) const;
  std::size_t after(std::size_t at) const;
  std::size_t word_start() const;
  std::size_t word_end() const;
  std::size_t line_start(std::size_t at) const;
  std::size_t line_end(std::size_t at) const;

  void insert(const std::string& text);
  std::string erase_to(std::size_t at);
  void move_to_line(std::size_t start);
  void recall(std::size_t steps_back);

  std::string text_;
  std::size_t cursor_ = 0;
  std::string cut_;
  std::vector<std::string> history_;
  std::size_t steps_back_ = 0;
  std::string draft_;  ///< What was being typed before the first step back.
};

}  // namespace roost::cli
