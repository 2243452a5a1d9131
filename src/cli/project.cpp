#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/line_printer.hpp"
#include "cli/output.hpp"
#include "project/projects.hpp"

namespace roost::cli {
namespace {

using project::ProjectInfo;
using project::SetupState;

std::string path_of(const Invocation& invocation) {
  return invocation.path_of("projects", "NAME");
}

/// An empty value clears its field.
JsonObject fields_of(const Invocation& invocation) {
  auto fields = invocation.texts({"repo", "branch", "repo_secret", "image", "ram", "disk", "egress", "setup", "start"});
  if (const auto cpus = invocation.count("--cpus")) fields["cpus"] = *cpus;
  for (const std::string script : {"setup", "start"}) {
    const auto file = invocation.find("--" + script + "-file");
    if (file && fields.contains(script)) fail(ErrorKind::invalid, "give --{0} or --{0}-file, not both", script);
    if (file) fields[script] = require_utf8(read_file(*file));
  }
  for (const auto& [option, name] : {std::pair("--secret", "secrets"), {"--allow", "allow"}, {"--watch", "watch"}}) {
    auto items = invocation.all(option);
    std::erase(items, "");
    if (invocation.has(option)) fields[name] = to_json(items);
  }
  if (invocation.has("--env")) fields["variables"] = JsonObject();
  for (const auto& pair : invocation.all("--env")) {
    if (pair.empty()) continue;
    const auto equals = require_utf8(pair).find('=');
    if (equals == std::string::npos) fail(ErrorKind::invalid, "--env takes NAME=VALUE, not '{}'", printable(pair, 40));
    fields["variables"].as_object()[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return fields;
}

/// Shows the setup's log until that has ended, and throws if it failed.
Task<> follow(const Invocation& invocation, void (*show)(std::string_view)) {
  project::LogPiece piece{.state = SetupState::running};
  LinePrinter lines(show);
  Reconnection reconnection;
  const auto read = [&]() -> Task<> {
    const auto path = fmt::format("{}/log?offset={}", path_of(invocation), piece.offset);
    piece = from_json<project::LogPiece>(co_await call("GET", path));
    reconnection.connected();
  };
  while (piece.state == SetupState::running) {
    co_await reconnection.persist(read);
    lines.add(piece.text);
  }
  lines.finish();
  if (!piece.error) co_return;
  fail(ErrorKind::unavailable,
       "the setup failed: {0}. `roost project set {1}` changes it, and `roost project setup {1}` runs it again",
       printable(*piece.error), invocation.get("NAME"));
}

Task<int> conclude(const Invocation& invocation, Json reply) {
  if (!invocation.has("--detach") && text_in(reply, "state") == "running") {
    co_await follow(invocation, say);
    reply = co_await call("GET", path_of(invocation));
  }
  const auto one = from_json<ProjectInfo>(reply);
  print_result(invocation, reply,
               one.state == SetupState::running
                   ? fmt::format("The setup runs; `roost project log {}` follows it", one.name)
                   : fmt::format("{0} is ready: roost run --project {0} TASK", one.name));
  co_return 0;
}

Task<int> add(const Invocation& invocation) {
  auto fields = fields_of(invocation);
  fields["name"] = to_json(invocation.get("NAME"));
  co_return co_await conclude(invocation, co_await call("POST", "/projects", fields));
}

Task<int> change(const Invocation& invocation) {
  auto fields = fields_of(invocation);
  for (auto& field : fields) {
    if (field.value() == "") field.value() = nullptr;
  }
  co_return co_await conclude(invocation, co_await call("PATCH", path_of(invocation), fields));
}

Task<int> set_up(const Invocation& invocation) {
  co_return co_await conclude(invocation, co_await call("POST", path_of(invocation) + "/setup"));
}

Task<int> show_log(const Invocation& invocation) {
  if (invocation.wants_json()) print(json_text(co_await call("GET", path_of(invocation) + "/log")));
  if (!invocation.wants_json()) co_await follow(invocation, print);
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<ProjectInfo>(invocation, co_await list_all("/projects"),
                          {"NAME", "SETUP", "PREPARED", "IMAGE", "REPOSITORY"}, [](const ProjectInfo& one) -> Row {
                            return {one.name, to_string(one.state), one.prepared_at ? age(*one.prepared_at) : "",
                                    one.image, printable(one.repo.value_or(""))};
                          });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", path_of(invocation)));
  co_return 0;
}

}  // namespace

void add_project_commands(std::vector<Command>& commands) {
  const Option name{"NAME", "The project"};
  const Option detach{"--detach", "Do not wait for the setup"};
  const std::vector<Option> options{
      name,
      {"--repo URL", "Its repository"},
      {"--branch NAME", "What tasks start from [the repository's default]"},
      {"--repo-secret NAME", "The secret for it, if its host has several"},
      {"--setup SCRIPT", "Runs once, in bash, and is kept as a checkpoint: 'npm ci'"},
      {"--setup-file FILE", "The same, from a file"},
      {"--start SCRIPT", "Runs in the background at each start of a task's machine"},
      {"--start-file FILE", "The same, from a file"},
      {"--watch PATH...", "Run the setup again when this file changes, as for lock files"},
      {"--image NAME", "[default]"},
      {"--cpus N", "[2]"},
      {"--ram SIZE", "[1G]"},
      {"--disk SIZE", "[20G]"},
      {"--env NAME=VALUE...", "Set a variable"},
      {"--secret NAME...", "Give its machines stand-ins for these secrets alone [all]"},
      {"--allow HOST...", "Let its machines reach this host"},
      {"--egress LEVEL", "What else they reach: none, packages or public [your own level]"},
      detach};
  commands.push_back({"project", "Prepared workspaces that tasks start from"});
  commands.push_back({"project add", "Add a project, and run its setup", options, add});
  commands.push_back({"project set", "Replace what is given of a project; '' clears it", options, change});
  commands.push_back({"project setup", "Run a project's setup again", {name, detach}, set_up});
  commands.push_back({"project log", "Show what the latest setup printed", {name}, show_log});
  commands.push_back({"project ls", "List projects", {}, list});
  commands.push_back({"project rm", "Remove a project; its tasks go on", {name}, remove});
}

}  // namespace roost::cli
