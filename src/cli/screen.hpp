#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/terminal.hpp"

namespace roost::cli {

/// The terminal, as output that scrolls above a footer. Output stays in the terminal's own scrollback, and the terminal
/// wraps it, so it can be searched and copied as usual. Text must be harmless, but for a Palette's styles.
class Screen {
 public:
  struct Footer {
    std::vector<std::string> notes;  ///< Each is cut to one row.
    std::string prompt;              ///< Without one, there is no input line.
    std::string input;
    std::size_t cursor = 0;
  };

  Screen() { enter(); }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { leave(); }

  /// It appears at the next draw(), and need not end its line.
  void add(std::string_view text) { unwritten_ += text; }
  std::size_t unwritten() const { return unwritten_.size(); }

  void draw(const Footer& footer);
  void clear();

  /// Gives the terminal back and stops the process, as Ctrl-Z does. Returns when that goes on.
  void suspend();

 private:
  void enter();
  void leave() noexcept;
  std::string erase_footer(int columns);
  std::string flush_output(int columns);

  std::optional<RawTerminal> raw_;
  std::string unwritten_;

  /// The last row of output, if its line has not ended. It is written again with what follows it.
  std::string open_row_;

  /// The width of each row from that one down to the cursor, and of what is before the cursor in its own.
  std::vector<int> above_cursor_;
  int cursor_column_ = 0;
};

}  // namespace roost::cli
