#include "cli/output.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

[[noreturn]] void rethrow_output_failure(const Error& error) {
  if (error.kind() == ErrorKind::disconnected) throw OutputClosed();
  throw error;
}

std::size_t characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void print(std::string_view line) {
  try {
    write_all(STDOUT_FILENO, std::string(line) + "\n");
  } catch (const Error& error) {
    rethrow_output_failure(error);
  }
}

void say(std::string_view line) {
  const auto text = std::string(line) + "\n";
  std::ignore = ::write(STDERR_FILENO, text.data(), text.size());
}

Task<> pass_on(bool is_error, std::string_view bytes) {
  try {
    // Off the loop, so that input and signals still travel while the reader is slow.
    co_await offload([=] { write_all(is_error ? STDERR_FILENO : STDOUT_FILENO, bytes); });
  } catch (const Error& error) {
    rethrow_output_failure(error);
  }
}

void print_result(const Invocation& invocation, const Json& json, std::string_view line) {
  if (invocation.wants_json()) {
    print(json_text(json));
  } else if (!line.empty()) {
    print(line);
  }
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.at(0).size());
  for (const auto& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], characters(printable(row[at])));
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const auto cell = printable(row[at]);
      line += cell + std::string(widths[at] + 2 - characters(cell), ' ');
    }
    print(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string roughly(Duration duration) {
  const auto elapsed = std::max<Duration>(duration, 0s);
  const Duration unit = elapsed >= 24h ? 24h : elapsed >= 1h ? 1h : elapsed >= 1min ? 1min : 1s;
  return to_string(elapsed / unit * unit);
}

std::string age(Time time) {
  return roughly(now() - time) + " ago";
}

std::string own_name() {
  const auto self = server::own_executable();
  std::error_code error;
  if (const auto found = find_program("roost"); found && fs::equivalent(*found, self, error)) return "roost";
  const auto relative = self.lexically_relative(fs::current_path(error)).string();
  if (relative.empty() || relative.starts_with("..")) return self;
  return relative.find('/') == std::string::npos ? "./" + relative : relative;
}

}  // namespace roost::cli
