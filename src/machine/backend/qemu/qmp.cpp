#include "machine/backend/qemu/qmp.hpp"

namespace roost::machine {
namespace {

struct EventData {
  std::string status;
};
BOOST_DESCRIBE_STRUCT(EventData, (), (status))

}  // namespace

Task<> Qmp::prepare_migration() {
  co_await execute("qmp_capabilities");
  const auto on = [](const char* name) { return JsonObject{{"capability", name}, {"state", true}}; };
  const JsonObject capabilities{{"capabilities", boost::json::array{on("x-ignore-shared"), on("events")}}};
  co_await execute("migrate-set-capabilities", capabilities);
}

Task<> Qmp::execute(std::string command, JsonObject arguments, int descriptor) {
  const auto line = json_text(JsonObject{{"execute", command}, {"arguments", std::move(arguments)}}) + "\n";
  if (descriptor >= 0) {
    send_with_descriptor(socket_.fd(), line, descriptor);
  } else {
    co_await socket_.write(line);
  }
  while (true) {
    const auto message = co_await read_message();
    if (message.contains("return")) co_return;
    if (const auto* error = message.if_contains("error")) {
      fail(ErrorKind::internal, "QEMU refused '{}': {}", command, printable(json_text(*error), 400));
    }
  }
}

Task<> Qmp::until_migrated() {
  while (migration_status_ != "completed") {
    if (migration_status_ == "failed") fail(ErrorKind::internal, "QEMU could not use the snapshot");
    co_await read_message();
  }
}

Task<JsonObject> Qmp::read_message() {
  std::string buffer(4096, '\0');
  while (input_.find('\n') == std::string::npos) {
    if (input_.size() > (64 << 10)) fail(ErrorKind::protocol, "QEMU sent an endless message");
    const auto size = co_await socket_.read(buffer);
    if (size == 0) fail(ErrorKind::disconnected, "QEMU exited");
    input_.append(buffer, 0, size);
  }
  const auto end = input_.find('\n');
  auto message = detail::json_object(parse_json(std::string_view(input_).substr(0, end)));
  input_.erase(0, end + 1);
  if (message["event"] == "MIGRATION") migration_status_ = from_json<EventData>(message["data"]).status;
  co_return message;
}

}  // namespace roost::machine
