#pragma once

#include <termios.h>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace roost::cli {

/// Every key, Ctrl-C too, comes to us as it is typed, for as long as this lives.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

 private:
  termios saved_{};
};

wire::TerminalSize terminal_size();

/// Whether standard input and output are a terminal that can move its cursor, and we are not a job in its background.
bool has_the_terminal();

/// Standard input is shared with other programs, so it must stay blocking, and a blocked read cannot be cancelled. So a
/// thread, which ends with the process, moves it into a socket that is ours.
Fd open_standard_input();

}  // namespace roost::cli
