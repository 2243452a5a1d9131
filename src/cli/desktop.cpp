#include <unistd.h>

#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

Task<int> post(const Invocation& invocation, std::string part, JsonObject body) {
  print_result(invocation, co_await call("POST", co_await machine_path(invocation) + "/desktop" + part, body));
  co_return 0;
}

Task<int> screenshot(const Invocation& invocation) {
  const auto file = invocation.find("FILE").value_or("screenshot.png");
  if (file == "-" && ::isatty(STDOUT_FILENO) == 1)
    fail(ErrorKind::invalid, "a PNG is not for a terminal; name a file, or use a pipe");
  const auto png = co_await fetch_bytes(co_await machine_path(invocation) + "/desktop/screenshot");
  if (file == "-") {
    co_await pass_on(false, png);
    co_return 0;
  }
  write_file(file, png);
  print_result(invocation, JsonObject{{"file", to_utf8(file)}}, printable(file));
  co_return 0;
}

/// For a command that begins at X and Y.
Task<int> use_mouse(const Invocation& invocation, JsonObject action) {
  action["x"] = to_json(invocation.count("X"));
  action["y"] = to_json(invocation.count("Y"));
  return post(invocation, "/mouse", std::move(action));
}

Task<int> click(const Invocation& invocation) {
  auto action = invocation.texts({"button"});
  action["action"] = invocation.has("--double") ? "double_click" : "click";
  return use_mouse(invocation, std::move(action));
}

Task<int> drag(const Invocation& invocation) {
  auto action = invocation.texts({"button"});
  action["action"] = "drag";
  action["to_x"] = to_json(invocation.count("TO_X"));
  action["to_y"] = to_json(invocation.count("TO_Y"));
  return use_mouse(invocation, std::move(action));
}

Task<int> scroll(const Invocation& invocation) {
  JsonObject action{{"action", "scroll"}, {"direction", require_utf8(invocation.get("DIRECTION"))}};
  if (const auto amount = invocation.count("--amount")) action["amount"] = *amount;
  return use_mouse(invocation, std::move(action));
}

Task<int> type(const Invocation& invocation) {
  return post(invocation, "/keyboard", {{"text", require_utf8(invocation.get("TEXT"))}});
}

Task<int> press(const Invocation& invocation) {
  return post(invocation, "/keyboard", {{"keys", to_json(invocation.all("KEY"))}});
}

}  // namespace

void add_desktop_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The machine, or its session"};
  const Option x{"X", "Pixels from the left"};
  const Option y{"Y", "Pixels from the top"};
  const Option button{"--button NAME", "left, middle or right"};
  commands.push_back({"desktop", "See and use the screen of a machine whose image has one"});
  commands.push_back({"desktop start", "Start the screen, as its first use would", {id}, [](const auto& invocation) {
                        return post(invocation, "", {});
                      }});
  commands.push_back({"desktop screenshot",
                      "Save a picture of the screen",
                      {id, {"[FILE]", "screenshot.png by default; - for standard output"}},
                      screenshot});
  commands.push_back({"desktop move", "Move the pointer", {id, x, y}, [](const auto& invocation) {
                        return use_mouse(invocation, {{"action", "move"}});
                      }});
  commands.push_back({"desktop click", "Click at a place", {id, x, y, button, {"--double", "Click twice"}}, click});
  commands.push_back({"desktop drag",
                      "Drag from one place to another",
                      {id, x, y, {"TO_X", "Where it ends"}, {"TO_Y", "Where it ends"}, button},
                      drag});
  commands.push_back({"desktop scroll",
                      "Turn the wheel at a place",
                      {id, x, y, {"DIRECTION", "up, down, left or right"}, {"--amount N", "Notches; 3 by default"}},
                      scroll});
  commands.push_back({"desktop type", "Type text", {id, {"TEXT", "After --, if it starts with a dash"}}, type});
  commands.push_back({"desktop key", "Press keys, in turn", {id, {"KEY...", "Such as enter or ctrl+l"}}, press});
}

}  // namespace roost::cli
