#include "machine/machine.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using machine::MachineInfo;

Task<int> create(const Invocation& invocation) {
  const auto made = co_await call("POST", "/machines", machine_spec(invocation));
  print_result(invocation, made, from_json<MachineInfo>(made).id.str());
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<MachineInfo>(
      invocation, co_await list_all("/machines"), {"ID", "STATE", "SINCE", "ISOLATION", "IMAGE", "CPUS", "RAM", "DISK"},
      [](const MachineInfo& one) -> Row {
        return {one.id.str(), to_string(one.state),     age(one.changed_at), to_string(one.isolation),
                one.image,    std::to_string(one.cpus), to_string(one.ram),  to_string(one.disk)};
      });
  co_return 0;
}

Task<int> change(const Invocation& invocation, const char* method, const char* action) {
  const auto reply = co_await call(method, co_await machine_path(invocation) + action);
  const auto one = from_json<MachineInfo>(reply);
  print_result(invocation, reply, fmt::format("{} is {}", one.id, to_string(one.state)));
  co_return 0;
}

}  // namespace

std::vector<Option> with_machine_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"--image NAME", "The base image [default]"},
                  {"--cpus N", "[2]"},
                  {"--ram SIZE", "[1G]"},
                  {"--disk SIZE", "Only what is used takes room [20G]"},
                  {"--processes N", "The most processes and threads [one for each MiB of RAM]"},
                  {"--volume NAME...", "Mount a volume, read-only, at /opt/roost/NAME"},
                  {"--disposable", "Remove the machine when its lifetime ends"},
                  {"--lifetime TIME", "Of a disposable machine [1h]"},
                  {"--cold", "Boot the kernel, using no template"},
                  {"--memory ACCESS", "To your notes at /memory: read-write, read-only or none [read-write]"},
                  {"--memory-folder FOLDER...", "Limit it to this folder of them"}});
  return options;
}

JsonObject machine_spec(const Invocation& invocation) {
  JsonObject spec{{"volumes", to_json(invocation.all("--volume"))},
                  {"disposable", invocation.has("--disposable")},
                  {"cold", invocation.has("--cold")}};
  for (const std::string field : {"image", "ram", "disk", "lifetime"}) {
    if (const auto text = invocation.find("--" + field)) spec[field] = to_json(*text);
  }
  if (const auto access = invocation.find("--memory")) {
    if (access != "read-write" && access != "read-only" && access != "none")
      fail(ErrorKind::invalid, "--memory must be read-write, read-only or none; for RAM there is --ram");
    spec["memory"] = replace_all(*access, "-", "_");
  }
  if (invocation.has("--memory-folder")) spec["memory_folders"] = to_json(invocation.all("--memory-folder"));
  for (const std::string field : {"cpus", "processes"}) {
    if (const auto number = invocation.count("--" + field)) spec[field] = *number;
  }
  return spec;
}

Task<std::string> find_machine(std::string id) {
  constexpr std::string_view advice =
      "an agent gets one at its first tool call that needs it, or at once with `roost run --copy`";
  // What a script reads from a session that has none.
  if (id == "null") fail(ErrorKind::not_found, "there is no machine 'null'; {}", advice);
  if (!id.starts_with(SessionIdKind::prefix)) co_return id;
  const auto machine = text_in(co_await call("GET", "/sessions/" + http::escape(id)), "machine");
  if (machine.empty()) fail(ErrorKind::not_found, "session {} has no machine yet; {}", id, advice);
  co_return machine;
}

Task<std::string> machine_path(const Invocation& invocation) {
  co_return "/machines/" + http::escape(co_await find_machine(invocation.get("ID")));
}

void add_machine_commands(std::vector<Command>& commands) {
  const Option id{"ID", "The machine, or its session"};
  const auto add_change = [&](const std::string& name, const char* help, const char* method, const char* action) {
    commands.push_back(
        {"machine " + name, help, {id}, [=](const Invocation& given) { return change(given, method, action); }});
  };
  commands.push_back({"machine", "Work with machines directly"});
  commands.push_back({"machine create", "Make a machine and start it", with_machine_options({}), create});
  commands.push_back({"machine ls", "List machines", {}, list});
  commands.push_back({"machine inspect",
                      "Say what persists of a machine, where it runs, who controls it and how it wakes",
                      {id},
                      inspect_machine});
  add_change("pause", "Pause a machine; its processes go on when it wakes", "POST", "/pause");
  add_change("stop", "End a machine's processes, and keep its disk", "POST", "/stop");
  add_change("archive", "Stop a machine, and move its disk to the object store", "POST", "/archive");
  add_change("wake", "Wake or start a machine", "POST", "/wake");
  add_change("rm", "Remove a machine and its disk", "DELETE", "");
  commands.push_back({"machine cp",
                      "Copy a file or folder into or out of a machine",
                      {{"FROM", "PATH on this host, or ID:PATH in a machine"},
                       {"TO", "The same"},
                       {"--user NAME", "Whose rights to use in the machine [user]"}},
                      copy_files});
}

}  // namespace roost::cli
