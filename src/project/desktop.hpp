#pragma once

#include "machine/machine.hpp"
#include "project/desktop_input.hpp"

namespace roost::project {

struct DesktopState {
  bool is_available = false;  ///< The machine's image has one.
  bool is_running = false;    ///< Its screen has been started, and the machine is awake.
  std::optional<int> width;
  std::optional<int> height;
};
BOOST_DESCRIBE_STRUCT(DesktopState, (), (is_available, is_running, width, height))

bool has_desktop(const machine::Outfit& outfit);

/// It neither wakes the machine nor starts the screen.
Task<DesktopState> desktop_state(std::shared_ptr<machine::Machine> machine);

/// A machine's screen, mouse and keyboard. Each call wakes the machine and starts the screen, if it must.
class Desktop {
 public:
  /// Throws `conflict` if the machine's image has none, and says how to get one. With the `key` of an earlier
  /// Desktop, the mouse and keyboard do not repeat what that one did.
  explicit Desktop(std::shared_ptr<machine::Machine> machine, std::string key = "");

  ScreenSize size() const { return size_; }

  Task<> start() const;

  /// Bytes from the guest that begin as a PNG of a screen does.
  Task<std::string> screenshot() const;

  /// The same, into a file in the machine.
  Task<> save_screenshot(std::string path) const;

  Task<> use(MouseAction action) const;
  Task<> use(KeyboardAction action) const;

  /// A connection to the screen's VNC server. The machine does not idle while this exists.
  struct View {
    machine::Access access;
    std::unique_ptr<ByteStream> stream;
  };
  Task<View> view() const;

 private:
  Task<std::string> run(std::string action, std::vector<std::string> arguments, Bytes limit = Bytes{4096}) const;

  std::shared_ptr<machine::Machine> machine_;
  ScreenSize size_;
  std::string key_;
};

}  // namespace roost::project
