#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Checkpoint {
  std::string id;
  std::string name;
  Time created_at;
  Bytes size;
  bool has_processes = false;
};
BOOST_DESCRIBE_STRUCT(Checkpoint, (), (id, name, created_at, size, has_processes))

Task<int> make(const Invocation& invocation) {
  const auto reply =
      co_await call("POST", co_await machine_path(invocation) + "/checkpoints", invocation.texts({"name"}));
  print_result(invocation, reply, text_in(reply, "id"));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  const auto path = co_await machine_path(invocation) + "/checkpoints";
  if (const auto id = invocation.find("--rm")) {
    print_result(invocation, co_await call("DELETE", path + "/" + http::escape(*id)));
    co_return 0;
  }
  print_list<Checkpoint>(invocation, co_await list_all(path), {"ID", "MADE", "HOLDS", "SIZE", "NAME"},
                         [](const Checkpoint& one) -> Row {
                           return {one.id, age(one.created_at), one.has_processes ? "disk, processes" : "disk",
                                   to_string(one.size), printable(one.name)};
                         });
  co_return 0;
}

Task<int> restore(const Invocation& invocation) {
  const JsonObject wanted{{"checkpoint", to_json(invocation.get("CHECKPOINT"))}};
  const auto reply = co_await call("POST", co_await machine_path(invocation) + "/restore", wanted);
  print_result(invocation, reply,
               fmt::format("{} is running: {}", text_in(reply, "id"), printable(text_in(reply, "reason"))));
  co_return 0;
}

Task<int> fork_machine(const Invocation& invocation) {
  const auto reply =
      co_await call("POST", co_await machine_path(invocation) + "/fork", invocation.texts({"checkpoint"}));
  print_result(invocation, reply, text_in(reply, "id"));
  co_return 0;
}

Task<int> fork_session(const Invocation& invocation) {
  const auto reply = co_await post_once(invocation.path_of("sessions") + "/fork", invocation.texts({"checkpoint"}));
  print_result(invocation, reply, text_in(reply, "id"));
  co_return 0;
}

}  // namespace

void add_checkpoint_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The machine, or its session"};
  const Option from{"--checkpoint CHECKPOINT", "Fork this, and not the machine as it is now"};
  commands.push_back(
      {"machine checkpoint", "Keep a copy of a machine as it is", {id, {"--name TEXT", "To know it by"}}, make});
  commands.push_back(
      {"machine checkpoints", "List a machine's checkpoints", {id, {"--rm CHECKPOINT", "Remove this one"}}, list});
  commands.push_back({"machine restore",
                      "Put a machine back to a checkpoint; all since then is lost",
                      {id, {"CHECKPOINT", "From `roost machine checkpoints`"}},
                      restore});
  commands.push_back(
      {"machine fork", "Start a copy of a machine, with its processes if it is a VM", {id, from}, fork_machine});
  commands.push_back(
      {"fork", "Make a new session on a fork of a session's machine", {{"ID", "The session"}, from}, fork_session});
}

}  // namespace roost::cli
