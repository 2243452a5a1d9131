#include "cli/secret_input.hpp"

#include <iconv.h>
#include <termios.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace roost::cli {
namespace {

std::string prompt_quietly(std::string_view prompt) {
  termios usual{};
  check(::tcgetattr(STDIN_FILENO, &usual), "use the terminal");
  auto quiet = usual;
  // Ctrl-C then ends the line instead of the program, which would leave the terminal without its echo.
  quiet.c_lflag = (quiet.c_lflag & ~(ECHO | ISIG)) | ECHONL;
  quiet.c_cc[VEOL] = quiet.c_cc[VINTR];
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
  write_all(STDERR_FILENO, std::string(prompt) + ": ");
  std::string line(8 << 10, '\0');
  const auto size = ::read(STDIN_FILENO, line.data(), line.size());
  ::tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  line.resize(check(size, "read from the terminal"));
  if (line.ends_with(static_cast<char>(usual.c_cc[VINTR])))
    fail(ErrorKind::conflict, "interrupted; nothing was stored");
  return line;
}

std::string from_utf16(std::string bytes) {
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  auto in_left = bytes.size();
  auto out_left = text.size();
  const std::unique_ptr<void, decltype(&::iconv_close)> converter(::iconv_open("UTF-8", "UTF-16"), ::iconv_close);
  ::iconv(converter.get(), &in, &in_left, &out, &out_left);
  return in_left == 0 ? text.substr(0, text.size() - out_left) : bytes;
}

}  // namespace

std::string decode_saved_text(std::string bytes, std::string_view what) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = from_utf16(std::move(bytes));
  if (!is_utf8(bytes)) fail(ErrorKind::invalid, "{} is not text in UTF-8", what);
  return bytes.erase(0, bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::string read_optional_secret(std::string_view prompt) {
  const auto given = ::isatty(STDIN_FILENO) == 1 ? prompt_quietly(prompt) : read_to_end(STDIN_FILENO);
  return std::string(trim(decode_saved_text(given, "standard input")));
}

std::string read_secret(std::string_view prompt) {
  auto secret = read_optional_secret(prompt);
  if (secret.empty()) fail(ErrorKind::invalid, "standard input is empty; the secret is read from there");
  return secret;
}

}  // namespace roost::cli
