#include "cli/line_editor.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "cli/terminal_text.hpp"

namespace roost::cli {
namespace {

bool is_space(char byte) {
  return byte == ' ' || byte == '\t' || byte == '\n';
}

/// Whether this is inside what a person sees as one character: a later byte of it, or an accent on it.
bool continues(std::string_view text, std::size_t at) {
  return at < text.size() && ((text[at] & 0xC0) == 0x80 || Glyph(text.substr(at)).columns() == 0);
}

}  // namespace

void LineEditor::press(const Key& key) {
  using enum Key::Name;
  switch (key.name) {
    case Key::Name::text: insert(key.text); break;
    case paste_cut: insert(cut_); break;
    case left: cursor_ = before(cursor_); break;
    case right: cursor_ = after(cursor_); break;
    case word_left: cursor_ = word_start(); break;
    case word_right: cursor_ = word_end(); break;
    case home: cursor_ = line_start(cursor_); break;
    case end: cursor_ = line_end(cursor_); break;
    case backspace: erase_to(before(cursor_)); break;
    case erase:
    case erase_or_end: erase_to(after(cursor_)); break;
    case cut_word_left: cut_ = erase_to(word_start()); break;
    case cut_word_right: cut_ = erase_to(word_end()); break;
    case cut_to_home: cut_ = erase_to(line_start(cursor_)); break;
    case cut_to_end: cut_ = erase_to(line_end(cursor_)); break;
    case up:
      if (line_start(cursor_) > 0) return move_to_line(line_start(line_start(cursor_) - 1));
      if (steps_back_ < history_.size()) recall(steps_back_ + 1);
      break;
    case down:
      if (line_end(cursor_) < text_.size()) return move_to_line(line_end(cursor_) + 1);
      if (steps_back_ > 0) recall(steps_back_ - 1);
      break;
    default: break;
  }
}

std::string LineEditor::take() {
  cursor_ = 0;
  steps_back_ = 0;
  return std::exchange(text_, {});
}

void LineEditor::remember(const std::string& text) {
  if (history_.empty() || history_.back() != text) history_.push_back(text);
}

std::size_t LineEditor::before(std::size_t at) const {
  if (at > 0) --at;
  while (at > 0 && continues(text_, at)) --at;
  return at;
}

std::size_t LineEditor::after(std::size_t at) const {
  if (at < text_.size()) ++at;
  while (continues(text_, at)) ++at;
  return at;
}

std::size_t LineEditor::word_start() const {
  auto at = cursor_;
  while (at > 0 && is_space(text_[at - 1])) --at;
  while (at > 0 && !is_space(text_[at - 1])) --at;
  return at;
}

std::size_t LineEditor::word_end() const {
  auto at = cursor_;
  while (at < text_.size() && is_space(text_[at])) ++at;
  while (at < text_.size() && !is_space(text_[at])) ++at;
  return at;
}

std::size_t LineEditor::line_start(std::size_t at) const {
  while (at > 0 && text_[at - 1] != '\n') --at;
  return at;
}

std::size_t LineEditor::line_end(std::size_t at) const {
  return std::min(text_.find('\n', at), text_.size());
}

void LineEditor::insert(const std::string& text) {
  text_.insert(cursor_, text);
  cursor_ += text.size();
}

std::string LineEditor::erase_to(std::size_t at) {
  const auto first = std::min(at, cursor_);
  auto erased = text_.substr(first, std::max(at, cursor_) - first);
  text_.erase(first, erased.size());
  cursor_ = first;
  return erased;
}

void LineEditor::move_to_line(std::size_t start) {
  auto target = start;
  const auto last = line_end(start);
  for (auto at = line_start(cursor_); at < cursor_ && target < last; at = after(at)) target = after(target);
  cursor_ = target;
}

void LineEditor::recall(std::size_t steps_back) {
  if (steps_back_ == 0) draft_ = text_;
  steps_back_ = steps_back;
  text_ = steps_back == 0 ? draft_ : history_[history_.size() - steps_back];
  cursor_ = text_.size();
}

}  // namespace roost::cli
