#include "cli/keys.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {
namespace {

constexpr std::string_view paste_start = "\x1b[200~";
constexpr std::string_view paste_end = "\x1b[201~";

Key key_for(std::string_view bytes) {
  using enum Key::Name;
  // Those of Emacs, and what xterm, rxvt, screen and the Linux console send. The octal codes are Ctrl-A (1) and on.
  static const std::map<std::string_view, Key::Name> names{
      {"\r", enter},
      {"\n", enter},
      {"\2", left},
      {"\33[D", left},
      {"\33OD", left},
      {"\6", right},
      {"\33[C", right},
      {"\33OC", right},
      {"\20", up},
      {"\33[A", up},
      {"\33OA", up},
      {"\16", down},
      {"\33[B", down},
      {"\33OB", down},
      {"\33b", word_left},
      {"\33[1;5D", word_left},
      {"\33[1;3D", word_left},
      {"\33f", word_right},
      {"\33[1;5C", word_right},
      {"\33[1;3C", word_right},
      {"\1", home},
      {"\33[H", home},
      {"\33OH", home},
      {"\33[1~", home},
      {"\33[7~", home},
      {"\5", end},
      {"\33[F", end},
      {"\33OF", end},
      {"\33[4~", end},
      {"\33[8~", end},
      {"\177", backspace},
      {"\b", backspace},
      {"\33[3~", erase},
      {"\4", erase_or_end},
      {"\27", cut_word_left},
      {"\33\177", cut_word_left},
      {"\33d", cut_word_right},
      {"\25", cut_to_home},
      {"\13", cut_to_end},
      {"\31", paste_cut},
      {"\14", clear_screen},
      {"\3", interrupt},
      {"\32", suspend},
  };
  if (const auto found = names.find(bytes); found != names.end()) return {found->second};
  if (bytes == "\33\r" || bytes == "\33\n") return {text, "\n"};
  if (!is_utf8(bytes) || harmless(bytes) != bytes) return {};
  return {text, std::string(bytes)};
}

/// Terminals paste a line break as a carriage return.
std::string as_typed(std::string_view pasted) {
  std::string text;
  for (std::size_t at = 0; at < pasted.size(); ++at) {
    if (pasted.substr(at, 2) != "\r\n") text += pasted[at] == '\r' ? '\n' : pasted[at];
  }
  return harmless(text);
}

}  // namespace

void KeyReader::add(std::string_view bytes) {
  // The Escape key sends the start of a sequence, and only time tells that no more of it comes.
  if (pending_ == "\33" && Clock::now() - added_at_ > 200ms) pending_.clear();
  added_at_ = Clock::now();
  pending_ += bytes;
}

std::optional<Key> KeyReader::next() {
  if (pending_.starts_with(paste_start)) return next_paste();
  const auto size = pending_.empty() ? 0 : size_of_next();
  if (size == 0) return std::nullopt;
  auto key = key_for(std::string_view(pending_).substr(0, size));
  pending_.erase(0, size);
  return key;
}

std::optional<Key> KeyReader::next_paste() {
  const auto end = pending_.find(paste_end);
  if (end == std::string::npos) return std::nullopt;
  Key key{Key::Name::text, as_typed(std::string_view(pending_).substr(paste_start.size(), end - paste_start.size()))};
  pending_.erase(0, end + paste_end.size());
  return key;
}

/// 0 if it has yet to arrive whole.
std::size_t KeyReader::size_of_next() const {
  if (pending_[0] != '\33') {
    if (incomplete_utf8_tail(pending_) == pending_.size()) return 0;
    const auto size = Glyph(pending_).size;
    return is_utf8(std::string_view(pending_).substr(0, size)) ? size : 1;
  }
  if (pending_.size() < 2) return 0;
  if (pending_[1] == '\33' || pending_[1] == '\3') return 1;
  if (pending_[1] != '[' && pending_[1] != 'O') return 2;
  const auto last =
      std::find_if(pending_.begin() + 2, pending_.end(), [](char byte) { return byte < ' ' || byte > '?'; });
  return last == pending_.end() ? 0 : last - pending_.begin() + 1;
}

}  // namespace roost::cli
