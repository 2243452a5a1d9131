#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "server/home.hpp"

namespace roost::cli {

RawTerminal::RawTerminal() {
  ::tcgetattr(STDIN_FILENO, &saved_);
  auto raw = saved_;
  ::cfmakeraw(&raw);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

RawTerminal::~RawTerminal() {
  ::tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_);
}

wire::TerminalSize terminal_size() {
  winsize size{};
  if (::ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row == 0 || size.ws_col == 0) return {};
  return {size.ws_row, size.ws_col};
}

bool has_the_terminal() {
  if (::isatty(STDIN_FILENO) != 1 || ::isatty(STDOUT_FILENO) != 1 || server::environment("TERM") == "dumb")
    return false;
  const auto foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground < 0 || foreground == ::getpgrp();
}

Fd open_standard_input() {
  auto [ours, theirs] = make_socket_pair();
  std::thread([socket = std::move(theirs)] {
    std::string buffer(128 << 10, '\0');
    try {
      while (const auto size = read_some(STDIN_FILENO, buffer)) write_all(socket.get(), {buffer.data(), size});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): input that cannot be read has ended
    }
  }).detach();
  return std::move(ours);
}

}  // namespace roost::cli
