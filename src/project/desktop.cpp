#include "project/desktop.hpp"

#include "machine/command.hpp"
#include "wire/frame.hpp"

namespace roost::project {
namespace {

constexpr const char* variable = "ROOST_DESKTOP";
constexpr int vnc_port = 5901;
constexpr int longest_side = 4096;
constexpr Bytes largest_screenshot = mebibytes(16);

/// Enough for an emulated machine on a busy host to start XFCE, or to type the longest text.
constexpr Duration patience = 4min;
constexpr int timed_out = 124;

constexpr const char* script =
#include "desktop.sh.inc"
    ;

std::optional<ScreenSize> parse_size(std::string_view text) {
  const auto sides = split(text, 'x');
  if (sides.size() != 2) return std::nullopt;
  const auto width = parse_count(sides[0]).value_or(0);
  const auto height = parse_count(sides[1]).value_or(0);
  if (std::min(width, height) < 200 || std::max(width, height) > longest_side) return std::nullopt;
  return ScreenSize{static_cast<int>(width), static_cast<int>(height)};
}

ScreenSize size_of(const machine::Record& machine) {
  if (!has_desktop(machine.outfit)) {
    fail(ErrorKind::conflict,
         "the image '{}' has no desktop; run `roost image build desktop`, and start a task or a machine with "
         "`--image desktop`",
         machine.spec.image);
  }
  const auto& text = machine.outfit.variables.at(variable);
  if (const auto size = parse_size(text)) return *size;
  fail(ErrorKind::conflict, "the image's {} must be like 1280x800, each from 200 to {}, and not '{}'", variable,
       longest_side, printable(text, 40));
}

/// A small file that claims a huge picture would exhaust whatever shows it.
bool is_png(std::string_view bytes) {
  constexpr std::string_view start("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", 16);
  if (bytes.size() < 24 || !bytes.starts_with(start)) return false;
  return std::max(wire::big_endian(bytes.substr(16, 4)), wire::big_endian(bytes.substr(20, 4))) <= longest_side;
}

}  // namespace

bool has_desktop(const machine::Outfit& outfit) {
  const auto found = outfit.variables.find(variable);
  return found != outfit.variables.end() && !found->second.empty();
}

Task<DesktopState> desktop_state(std::shared_ptr<machine::Machine> machine) {
  if (!has_desktop(machine->record().outfit)) co_return DesktopState();
  const auto size = size_of(machine->record());
  DesktopState state{.is_available = true, .width = size.width, .height = size.height};
  try {
    if (const auto access = machine->link()) {
      auto probe = machine::run_script(access->guest, "DISPLAY=:1 xdotool getdisplaygeometry", {});
      state.is_running = (co_await within(30s, "the desktop", std::move(probe))).code == 0;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) throw;
  }
  co_return state;
}

Desktop::Desktop(std::shared_ptr<machine::Machine> machine, std::string key)
    : machine_(std::move(machine)), size_(size_of(machine_->record())), key_(std::move(key)) {}

Task<std::string> Desktop::run(std::string action, std::vector<std::string> arguments, Bytes limit) const {
  arguments.insert(arguments.begin(), {std::to_string(patience / 1s), "sh", "-c", script, "sh",
                                       fmt::format("{}x{}", size_.width, size_.height), std::to_string(vnc_port), key_,
                                       std::move(action)});
  // The guest's own limit frees the next caller's turn. Ours is for a guest that ignores it.
  auto result = co_await within(patience + 1min, "the desktop",
                                machine::run_script(machine_, R"(exec timeout "$@")", std::move(arguments), limit));
  if (result.code == timed_out)
    fail(ErrorKind::timeout, "the desktop does not answer; see ~/.cache/roost-desktop.log in the machine");
  if (result.code != 0) fail(ErrorKind::unavailable, "the desktop failed: {}", printable(trim(result.err), 1000));
  co_return std::move(result.out);
}

Task<> Desktop::start() const {
  co_await run("start", {});
}

Task<std::string> Desktop::screenshot() const {
  auto bytes = co_await run("screenshot", {}, Bytes{largest_screenshot.count + 1});
  if (std::ssize(bytes) > largest_screenshot.count)
    fail(ErrorKind::unavailable, "the machine's screenshot is larger than {}", to_string(largest_screenshot));
  if (!is_png(bytes)) fail(ErrorKind::unavailable, "what the machine gave is not a PNG of a screen");
  co_return bytes;
}

Task<> Desktop::save_screenshot(std::string path) const {
  std::vector arguments{std::move(path)};
  co_await run("save", std::move(arguments));
}

Task<> Desktop::use(MouseAction action) const {
  co_await run("input", xdotool_arguments(action, size_));
}

Task<> Desktop::use(KeyboardAction action) const {
  if (action.text.empty() && action.keys.empty()) fail(ErrorKind::invalid, "give text to type, or keys to press");
  // Both are checked before either is done.
  auto typing = typing_arguments(action.text);
  auto pressing = xdotool_arguments(action.keys);
  if (!action.text.empty()) co_await run("type", std::move(typing));
  if (!action.keys.empty()) co_await run("input", std::move(pressing));
}

Task<Desktop::View> Desktop::view() const {
  View view{co_await machine_->use()};
  co_await start();
  view.stream = co_await view.access.guest->open(wire::Connect{vnc_port});
  co_await within(30s, "the desktop", wire::read_reply<wire::Done>(*view.stream));
  co_return view;
}

}  // namespace roost::project
