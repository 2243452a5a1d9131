#include <vector>

#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/copy.hpp"
#include "cli/fields.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"
#include "http/sse.hpp"

namespace roost::cli {
namespace {

struct Agent {
  std::string name;
  std::string kind;
  std::optional<std::string> description;
  bool installed = false;
};
BOOST_DESCRIBE_STRUCT(Agent, (), (name, kind, description, installed))

/// Null if there is none of that name.
Task<Json> find_agent(std::string name) {
  const auto agents = co_await list_all("/agents");
  for (const auto& one : items_in(agents, "items")) {
    if (text_in(one, "name") == name) co_return one;
  }
  co_return nullptr;
}

Task<> install_with_progress(std::string name) {
  const auto response = co_await request({.method = "POST", .target = "/agents/" + http::escape(name) + "/install"});
  http::LineReader reader(*response);
  while (const auto line = co_await reader.next_line()) {
    if (line->empty()) continue;
    const auto record = parse_json(*line);
    const auto type = text_in(record, "type");
    if (type == "installed") co_return;
    if (type == "error") throw Error(ErrorKind::unavailable, printable(text_in(record, "text")));
    if (type == "progress") say(printable(text_in(record, "text")));
  }
  fail(ErrorKind::disconnected, "lost the server while it installed {}; try again", name);
}

Task<int> install(const Invocation& invocation) {
  const auto& name = invocation.get("NAME");
  co_await ensure_server();
  co_await install_with_progress(name);
  print_result(invocation, co_await find_agent(name),
               fmt::format("{} is ready: {} run --agent {} TASK", name, own_name(), name));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<Agent>(invocation, co_await list_all("/agents"), {"NAME", "KIND", "INSTALLED", "DESCRIPTION"},
                    [](const Agent& one) -> Row {
                      return {one.name, one.kind, one.installed ? "yes" : "no", one.description.value_or("")};
                    });
  co_return 0;
}

/// Links that the user made, to a file of theirs or a skill's folder, are followed. Those inside a skill are not, since
/// its author could have aimed them at anything.
void copy_entry(const fs::path& from, const fs::path& to, int levels_to_follow) {
  if (!fs::is_directory(from)) {
    if (fs::is_regular_file(from)) fs::copy_file(from, to);
  } else if (levels_to_follow == 0) {
    fs::copy(fs::canonical(from), to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  } else {
    fs::create_directory(to);
    for (const auto& entry : fs::directory_iterator(from))
      copy_entry(entry.path(), to / entry.path().filename(), levels_to_follow - 1);
  }
}

/// Only the known entries, since a folder like ~/.claude also holds credentials and past conversations.
Fd pack_profile(const fs::path& folder) {
  const std::vector<std::string> names{"AGENTS.md", "CLAUDE.md", "skills", "commands", "mcp.json", ".mcp.json"};
  if (!fs::is_directory(folder)) fail(ErrorKind::invalid, "there is no folder {}", folder.string());
  const ScratchFolder scratch(fs::temp_directory_path());
  const auto staged = scratch.path() / "profile";
  fs::create_directory(staged);
  for (const auto& name : names) copy_entry(folder / name, staged / name, 1);
  if (fs::is_empty(staged) && !fs::is_empty(folder))
    fail(ErrorKind::invalid, "{} has none of {}; an empty folder clears the profile", folder.string(),
         join(names, ", "));
  return pack_folder(staged);
}

Task<int> profile(const Invocation& invocation) {
  if (const auto folder = invocation.find("DIR")) co_await put_file(pack_profile(*folder), "/profile");
  const auto reply = co_await call("GET", "/profile");
  if (invocation.wants_json()) {
    print(json_text(reply));
    co_return 0;
  }
  const auto names = [&](std::string_view kind) {
    return items_in(reply, kind).empty() ? "none" : join(texts_in(reply, kind), ", ");
  };
  print_table({{"Instructions", field(reply, "instructions") == true ? "yes" : "none"},
               {"Skills", names("skills")},
               {"Commands", names("commands")},
               {"MCP servers", names("mcp_servers")}});
  co_return 0;
}

}  // namespace

Task<> ensure_installed(std::string agent) {
  const auto found = co_await find_agent(agent);
  if (text_in(found, "kind") == "resident" && field(found, "installed") == false) co_await install_with_progress(agent);
}

void add_agent_commands(std::vector<Command>& commands) {
  commands.push_back({"agent", "The agents that take tasks"});
  commands.push_back({"agent ls", "List agents", {}, list});
  commands.push_back({"agent install",
                      "Install an agent now, and not at its first use; starts the local server if none runs",
                      {{"NAME", "From `roost agent ls`"}},
                      install});
  commands.push_back(
      {"agent profile",
       "Show or replace the instructions, skills, commands and MCP settings that your agents get",
       {{"[DIR]", "Only its AGENTS.md, CLAUDE.md, skills/, commands/, mcp.json and .mcp.json are taken"}},
       profile});
}

}  // namespace roost::cli
