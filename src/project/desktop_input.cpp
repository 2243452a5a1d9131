#include "project/desktop_input.hpp"

#include <set>

namespace roost::project {
namespace {

constexpr std::size_t longest_text = 5000;
constexpr std::size_t most_keys = 100;
constexpr int most_notches = 100;

/// As many as desktop.sh has.
constexpr std::size_t spare_keys = 30;

using Names = std::initializer_list<std::pair<std::string_view, std::string_view>>;

const Names modifiers{{"ctrl", "Control_L"}, {"control", "Control_L"}, {"alt", "Alt_L"},
                      {"shift", "Shift_L"},  {"super", "Super_L"},     {"meta", "Super_L"}};

const Names named_keys{
    {"enter", "Return"}, {"return", "Return"}, {"escape", "Escape"}, {"esc", "Escape"},          {"tab", "Tab"},
    {"space", "space"},  {"delete", "Delete"}, {"insert", "Insert"}, {"backspace", "BackSpace"}, {"home", "Home"},
    {"end", "End"},      {"pageup", "Prior"},  {"pagedown", "Next"}, {"left", "Left"},           {"right", "Right"},
    {"up", "Up"},        {"down", "Down"},     {"menu", "Menu"},     {"plus", "plus"},           {"minus", "minus"}};

std::optional<std::string> look_up(const Names& names, const std::string& name) {
  const auto plain = replace_all(to_lower(name), "_", "");
  for (const auto& [known, symbol] : names) {
    if (known == plain) return std::string(symbol);
  }
  return std::nullopt;
}

std::optional<std::string> symbol_of(const std::string& name) {
  if (name.size() == 1 && name[0] > ' ' && name[0] <= '~') return fmt::format("{:#x}", static_cast<int>(name[0]));
  const auto number = to_lower(name).starts_with('f') ? parse_count(name.substr(1)).value_or(0) : 0;
  if (number >= 1 && number <= 12) return fmt::format("F{}", number);
  if (auto symbol = look_up(named_keys, name)) return symbol;
  return look_up(modifiers, name);
}

/// xdotool would skip a name that it does not know, and take some others for commands of its own.
std::string chord_of(const std::string& key) {
  // In `Ctrl+L`, nobody means a shift.
  const auto names = key.size() == 1 ? std::vector{key} : split(to_lower(key), '+');
  std::vector<std::string> symbols;
  for (const auto& name : names) {
    if (const auto symbol = &name == &names.back() ? symbol_of(name) : look_up(modifiers, name))
      symbols.push_back(*symbol);
  }
  if (symbols.empty() || symbols.size() > 5 || join(names, "+").size() != key.size() ||
      symbols.size() != names.size()) {
    fail(ErrorKind::invalid,
         "there is no key '{}'. A key is an ASCII character, f1 to f12, enter, escape, tab, space, backspace, delete, "
         "insert, home, end, page_up, page_down, left, right, up, down, menu or plus, after any of ctrl+, alt+, shift+ "
         "and super+",
         printable(key, 40));
  }
  return join(symbols, "+");
}

int coordinate(const char* name, std::optional<int> value, int side) {
  if (!value) fail(ErrorKind::invalid, "{} is missing", name);
  if (*value < 0 || *value >= side) fail(ErrorKind::invalid, "{} must be from 0 to {} on this screen", name, side - 1);
  return *value;
}

/// Takes one character off valid UTF-8.
std::string_view take_character(std::string_view& text) {
  const auto character = text.substr(0, std::max(1, std::countl_one(static_cast<unsigned char>(text[0]))));
  text.remove_prefix(character.size());
  return character;
}

std::uint32_t code_point_of(std::string_view character) {
  if (character.size() == 1) return static_cast<unsigned char>(character[0]);
  std::uint32_t code = static_cast<unsigned char>(character[0]) & (0x7FU >> character.size());
  for (const unsigned char byte : character.substr(1)) code = code << 6U | (byte & 0x3FU);
  return code;
}

}  // namespace

std::vector<std::string> xdotool_arguments(const MouseAction& action, ScreenSize screen) {
  const int x = coordinate("x", action.x, screen.width);
  const int y = coordinate("y", action.y, screen.height);
  const int button = 1 + static_cast<int>(action.button);
  auto words = fmt::format("mousemove {} {}", x, y);
  if (action.action == Gesture::click) words += fmt::format(" click {}", button);
  if (action.action == Gesture::double_click) words += fmt::format(" click --repeat 2 --delay 50 {}", button);
  if (action.action == Gesture::scroll) {
    if (action.amount < 1 || action.amount > most_notches)
      fail(ErrorKind::invalid, "amount must be from 1 to {}", most_notches);
    words += fmt::format(" click --repeat {} --delay 20 {}", action.amount, 4 + static_cast<int>(action.direction));
  }
  if (action.action == Gesture::drag) {
    const int to_x = coordinate("to_x", action.to_x, screen.width);
    const int to_y = coordinate("to_y", action.to_y, screen.height);
    // Programs begin a drag only once they have seen the pointer on its way.
    constexpr int steps = 8;
    words += fmt::format(" mousedown {}", button);
    for (int step = 1; step <= steps; ++step)
      words += fmt::format(" sleep 0.04 mousemove {} {}", x + (to_x - x) * step / steps, y + (to_y - y) * step / steps);
    words += fmt::format(" sleep 0.1 mouseup {}", button);
  }
  return split(words, ' ');
}

std::vector<std::string> xdotool_arguments(const std::vector<std::string>& keys) {
  if (keys.size() > most_keys) fail(ErrorKind::invalid, "keys takes up to {} at a time", most_keys);
  std::vector<std::string> arguments{"key", "--delay", "30"};
  std::ranges::transform(keys, std::back_inserter(arguments), chord_of);
  return arguments;
}

std::vector<std::string> typing_arguments(const std::string& text) {
  if (text.size() > longest_text)
    fail(ErrorKind::invalid, "text takes up to {} bytes at a time; put more in a file", longest_text);
  if (!is_utf8(text)) fail(ErrorKind::invalid, "text is not valid UTF-8");
  const auto lines = replace_all(text, "\r\n", "\n");
  std::vector<std::string> pairs(2);
  std::set<std::uint32_t> lent;
  for (std::string_view rest = lines; !rest.empty();) {
    const auto character = take_character(rest);
    const auto code = code_point_of(character);
    if ((code < ' ' && code != '\n' && code != '\t') || (code >= 0x7F && code < 0xA0))
      fail(ErrorKind::invalid, "text has the control character U+{:04X}; press a key instead", code);
    if (code > 0x7F && !lent.contains(code)) {
      if (lent.size() == spare_keys) {
        lent.clear();
        pairs.resize(pairs.size() + 2);
      }
      lent.insert(code);
      pairs[pairs.size() - 2] += fmt::format("U{:04X} ", code);
    }
    // For a line feed xdotool would press the key of that name, which only terminals know.
    pairs.back() += code == '\n' ? "\r" : character;
  }
  return pairs;
}

}  // namespace roost::project
