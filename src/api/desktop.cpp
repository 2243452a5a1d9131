#include "project/desktop.hpp"

#include "api/project_routes.hpp"
#include "api/websocket.hpp"

namespace roost::api {
namespace {

using project::Desktop;
using project::DesktopState;

Task<DesktopState> start(std::shared_ptr<machine::Machine> machine) {
  const Desktop desktop(std::move(machine));
  co_await desktop.start();
  co_return DesktopState{true, true, desktop.size().width, desktop.size().height};
}

Task<http::Response> screenshot(Desktop desktop) {
  http::Response response{.body = co_await desktop.screenshot()};
  response.headers.add("Content-Type", "image/png");
  co_return response;
}

template <class Action>
Task<Nothing> use(Call& call, Desktop desktop) {
  co_await desktop.use(co_await call.body<Action>());
  co_return Nothing{};
}

Task<http::Response> view(Call& call, Desktop desktop) {
  auto response = accept_websocket(call.request.head());
  const auto view = std::make_shared<Desktop::View>(co_await desktop.view());
  response.take_over = [view](ByteStream& client, std::string received) {
    return relay_websocket(client, std::move(received), *view->stream);
  };
  co_return response;
}

}  // namespace

void add_desktop_routes(Router& router, machine::Machines& machines) {
  const auto desktop_of = [&machines](const Call& call) { return Desktop(machine_of(call, machines)); };

  router.add("GET", "/machines/{id}/desktop", "Say whether a machine has a desktop, without waking it")
      .reply([&](Call& call) { return project::desktop_state(machine_of(call, machines)); });

  router.add("POST", "/machines/{id}/desktop", "Start the desktop, as its first use would").reply([&](Call& call) {
    return start(machine_of(call, machines));
  });

  router.add("GET", "/machines/{id}/desktop/screenshot", "Get a picture of the screen")
      .gives("image/png")
      .handle([=](Call& call) { return screenshot(desktop_of(call)); });

  router.add("POST", "/machines/{id}/desktop/mouse", "Move, click, drag or scroll, at a place on the screen")
      .takes<project::MouseAction>()
      .reply([=](Call& call) { return use<project::MouseAction>(call, desktop_of(call)); });

  router.add("POST", "/machines/{id}/desktop/keyboard", "Type text, and then press keys such as enter or ctrl+l")
      .takes<project::KeyboardAction>()
      .reply([=](Call& call) { return use<project::KeyboardAction>(call, desktop_of(call)); });

  auto& live = router.add("GET", "/machines/{id}/desktop/view", "See and use the screen, by VNC over a WebSocket");
  live.status = 101;
  live.needs(identity::Access::write).handle([=](Call& call) { return view(call, desktop_of(call)); });
}

}  // namespace roost::api
