#pragma once

// What can be done with a desktop's mouse and keyboard. Each function throws `invalid`, naming the field.

#include "base/json.hpp"

namespace roost::project {

struct ScreenSize {
  int width = 0;
  int height = 0;
};

BOOST_DEFINE_ENUM_CLASS(Gesture, move, click, double_click, drag, scroll)
BOOST_DEFINE_ENUM_CLASS(MouseButton, left, middle, right)
BOOST_DEFINE_ENUM_CLASS(ScrollDirection, up, down, left, right)

/// Places are in pixels, from the top left.
struct MouseAction {
  Gesture action = Gesture::click;
  std::optional<int> x;
  std::optional<int> y;
  MouseButton button = MouseButton::left;
  std::optional<int> to_x;  ///< Where a drag ends.
  std::optional<int> to_y;
  ScrollDirection direction = ScrollDirection::down;
  int amount = 3;  ///< Notches of the wheel.
};
BOOST_DESCRIBE_STRUCT(MouseAction, (), (action, x, y, button, to_x, to_y, direction, amount))

/// The text is typed first.
struct KeyboardAction {
  std::string text;
  std::vector<std::string> keys;  ///< Each like `enter` or `ctrl+l`.
};
BOOST_DESCRIBE_STRUCT(KeyboardAction, (), (text, keys))

std::vector<std::string> xdotool_arguments(const MouseAction& action, ScreenSize screen);
std::vector<std::string> xdotool_arguments(const std::vector<std::string>& keys);

/// For `type_text` in desktop.sh.
std::vector<std::string> typing_arguments(const std::string& text);

}  // namespace roost::project
