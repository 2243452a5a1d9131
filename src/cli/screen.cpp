#include "cli/screen.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {
namespace {

constexpr std::string_view no_style = "\x1b[0m";

struct Row {
  std::string text;  ///< It begins with the style that is in force there.
  int width = 0;
  bool wraps = false;  ///< The next row goes on with the same line.
};

/// Breaks text where a terminal of that width would. There is always a last row, which may be empty.
std::vector<Row> lay_out(std::string_view text, int columns) {
  std::vector<Row> rows(1);
  std::string style;
  const auto put = [&](std::string_view bytes, int width) {
    if (rows.back().width + width > columns) {
      rows.back().wraps = true;
      rows.push_back({style});
    }
    rows.back().text += bytes;
    rows.back().width += width;
  };
  while (!text.empty()) {
    const Glyph glyph(text);
    const auto bytes = text.substr(0, glyph.code == '\x1b' ? std::min(text.find('m'), text.size()) + 1 : glyph.size);
    text.remove_prefix(bytes.size());
    if (glyph.code == '\x1b') {
      style = bytes == no_style ? "" : bytes;
      rows.back().text += bytes;
    } else if (glyph.code == '\n') {
      rows.push_back({style});
    } else if (glyph.code == '\t') {
      for (int spaces = 4 - rows.back().width % 4; spaces > 0; --spaces) put(" ", 1);
    } else {
      put(bytes, glyph.columns());
    }
  }
  return rows;
}

}  // namespace

void Screen::enter() {
  raw_.emplace();
  write_all(STDOUT_FILENO, "\x1b[?2004h");  // Pastes come in brackets.
}

void Screen::leave() noexcept {
  if (!raw_) return;
  try {
    draw({});
    write_all(STDOUT_FILENO, "\x1b[?2004l");
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the terminal has gone
  }
  open_row_.clear();
  above_cursor_.clear();
  raw_.reset();
}

void Screen::suspend() {
  leave();
  ::kill(0, SIGTSTP);
  enter();
}

void Screen::clear() {
  write_all(STDOUT_FILENO, "\x1b[H\x1b[2J");
  above_cursor_.clear();
  cursor_column_ = 0;
}

/// If the window has narrowed, the terminal has wrapped what we drew.
std::string Screen::erase_footer(int columns) {
  int rows = std::exchange(cursor_column_, 0) / columns;
  for (const int width : std::exchange(above_cursor_, {})) rows += std::max(1, (width + columns - 1) / columns);
  return (rows > 0 ? fmt::format("\x1b[{}A", rows) : "") + "\r\x1b[J";
}

/// Leaves the cursor at the start of an empty row.
std::string Screen::flush_output(int columns) {
  const auto rows = lay_out(open_row_ + std::exchange(unwritten_, {}), columns);
  std::string bytes;
  for (const auto& row : rows)
    bytes += row.text + (row.wraps || (&row == &rows.back() && row.width == 0) ? "" : "\r\n");
  open_row_ = rows.back().width > 0 ? rows.back().text : "";
  if (rows.back().width > 0) above_cursor_.push_back(rows.back().width);
  return bytes;
}

void Screen::draw(const Footer& footer) {
  const auto size = terminal_size();
  const int columns = std::max<int>(size.columns, 4);
  auto bytes = erase_footer(columns);
  bytes += flush_output(columns);

  // The footer must fit on the screen, since the cursor cannot go back up into what has scrolled away.
  const auto room = static_cast<std::size_t>(std::max<int>(size.rows - 2, 2));
  std::vector<Row> rows;
  for (auto at = footer.notes.size() - std::min(footer.notes.size(), room / 2); at < footer.notes.size(); ++at) {
    rows.push_back(lay_out(footer.notes[at], columns - 1).front());
  }
  const auto margin = "\n" + std::string(lay_out(footer.prompt, columns).front().width, ' ');
  const auto lay_out_input = [&](const std::string& text) {
    return lay_out(footer.prompt + replace_all(text, "\n", margin), columns - 1);
  };
  const auto input = lay_out_input(footer.input);
  const auto to_cursor = lay_out_input(footer.input.substr(0, footer.cursor));
  const auto height = std::min(input.size(), room - rows.size());
  const auto first = to_cursor.size() - std::min(to_cursor.size(), height);
  const auto cursor_row = rows.size() + to_cursor.size() - 1 - first;
  for (auto at = first; at < first + height; ++at) rows.push_back(input[at]);

  for (std::size_t at = 0; at < rows.size(); ++at) {
    const bool has_style = rows[at].text.find('\x1b') != std::string::npos;
    bytes += fmt::format("{}{}{}", at > 0 ? "\r\n" : "", rows[at].text, has_style ? no_style : "");
    if (at < cursor_row) above_cursor_.push_back(rows[at].width);
  }
  cursor_column_ = to_cursor.back().width;
  if (cursor_row + 1 < rows.size()) bytes += fmt::format("\x1b[{}A", rows.size() - 1 - cursor_row);
  bytes += cursor_column_ > 0 ? fmt::format("\r\x1b[{}C", cursor_column_) : "\r";
  write_all(STDOUT_FILENO, bytes);
}

}  // namespace roost::cli
