#include <unistd.h>

#include "api/app_routes.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

/// Two rows to a line. A terminal gets black on white whatever its theme, since not every camera reads the inverse.
std::string draw(const std::vector<std::string>& rows, bool has_colour) {
  constexpr std::ptrdiff_t margin = 4;
  const auto size = std::ssize(rows);
  const auto is_dark = [&](std::ptrdiff_t y, std::ptrdiff_t x) {
    return y >= 0 && y < size && x >= 0 && x < std::ssize(rows[y]) && rows[y][x] == '1';
  };
  std::string picture;
  for (auto y = -margin; y < size + margin; y += 2) {
    if (has_colour) picture += "\x1b[38;5;16;48;5;231m";
    for (auto x = -margin; x < size + margin; ++x) {
      picture += is_dark(y, x) ? (is_dark(y + 1, x) ? "█" : "▀") : (is_dark(y + 1, x) ? "▄" : " ");
    }
    picture += has_colour ? "\x1b[0m\n" : "\n";
  }
  return picture;
}

std::string show(const api::Pairing& pairing, int stream) {
  return fmt::format("{}\nScan this with a phone, or open {} and type the code\n\n    {}\n\nEach works once, for {}.{}",
                     draw(pairing.qr, ::isatty(stream) == 1), printable(pairing.url), printable(pairing.code),
                     roughly(pairing.expires_at - now() + 5s),
                     pairing.warning ? "\n\n" + printable(*pairing.warning) : "");
}

Task<int> pair(const Invocation& invocation) {
  const auto made = co_await call("POST", "/pairings");
  print_result(invocation, made, show(from_json<api::Pairing>(made), STDOUT_FILENO));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<identity::DeviceInfo>(
      invocation, co_await list_all("/devices"), {"ID", "PAIRED", "SEEN", "NAME"},
      [](const auto& one) -> Row { return {one.id.str(), age(one.created_at), age(one.seen_at), one.name}; });
  co_return 0;
}

Task<int> revoke(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("devices")));
  co_return 0;
}

}  // namespace

Task<> offer_pairing() {
  try {
    say(show(from_json<api::Pairing>(co_await call("POST", "/pairings")), STDERR_FILENO));
  } catch (const Error& error) {
    say(fmt::format("There is no pairing code: {}", error.what()));
  }
}

void add_device_commands(std::vector<Command>& commands) {
  commands.push_back({"pair", "Show a QR code and a code that pair a phone or a browser", {}, pair});
  commands.push_back({"device", "Phones and browsers that are paired"});
  commands.push_back({"device ls", "List devices", {}, list});
  commands.push_back({"device revoke", "Sign a device out, at once", {{"ID", "From `roost device ls`"}}, revoke});
}

}  // namespace roost::cli
