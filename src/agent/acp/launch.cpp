#include "agent/acp/launch.hpp"

#include "agent/acp/installer.hpp"
#include "agent/desktop_tools.hpp"

namespace roost::agent {
namespace {

using Variables = std::map<std::string, std::string>;

// A link never takes the place of what the user, or the agent, has put there.
constexpr const char* preamble = R"sh(
  set -e
  put() { mkdir -p "$(dirname "$HOME/$1")"; printf %s "$2" >"$HOME/$1"; }
  link() {
    [ -e "$2" ] || return 0
    [ ! -d "$HOME/$1" ] || rmdir "$HOME/$1" 2>/dev/null || true
    [ -L "$HOME/$1" ] || [ -e "$HOME/$1" ] || { mkdir -p "$(dirname "$HOME/$1")"; ln -s "$2" "$HOME/$1"; }
  }
)sh";

std::string quoted(const std::string& text) {
  return "'" + replace_all(text, "'", "'\\''") + "'";
}

std::string expand(std::string text, const Variables& variables) {
  for (const auto& [name, value] : variables) text = replace_all(std::move(text), fmt::format("${{{}}}", name), value);
  return text;
}

Variables variables_of(const Launch& launch) {
  Variables variables{{"volume", "/opt/roost/" + Installer::volume_of(launch.agent)}};
  if (const auto& model = launch.model) {
    variables.insert({{"model_url", model->grant().url_in_machine()},
                      // A harness does not start without a key, even for a model that needs none.
                      {"model_key", model->has_key ? launch.stand_in : "none"},
                      {"model_id", model->id_or_default()},
                      {"chosen_model_id", model->id.value_or("")},
                      {"model_context", std::to_string(model->context)}});
  }
  return variables;
}

std::string links_of(const Launch& launch) {
  const auto& harness = launch.harness;
  std::string script;
  if (!harness.instructions_file.empty()) {
    script += fmt::format(
        "put .roost/instructions.md {0}\n[ ! -f {1}/AGENTS.md ] || cat {1}/AGENTS.md "
        ">>\"$HOME/.roost/instructions.md\"\n"
        "link {2} \"$HOME/.roost/instructions.md\"\n",
        quoted(briefing(launch.session) + (launch.has_desktop ? desktop_briefing() : "") + "\n"), profile_folder,
        quoted(harness.instructions_file));
  }
  for (const auto& [place, name] :
       {std::pair(harness.skills_folder, "skills"), std::pair(harness.commands_folder, "commands")}) {
    if (!place.empty()) script += fmt::format("link {} {}/{}\n", quoted(place), profile_folder, name);
  }
  return script;
}

Json pairs_of(const Variables& given, const Variables& environment) {
  boost::json::array pairs;
  for (const auto& [name, value] : given)
    pairs.push_back(JsonObject{{"name", name}, {"value", expand(value, environment)}});
  return pairs;
}

}  // namespace

wire::CommandSpec launch_command(const Launch& launch) {
  const auto variables = variables_of(launch);
  auto settings = launch.model ? launch.harness.api.at(to_string(launch.model->api)) : HarnessSettings();
  settings.env.insert(launch.harness.env.begin(), launch.harness.env.end());
  settings.files.insert(launch.harness.files.begin(), launch.harness.files.end());

  auto script = preamble + links_of(launch);
  for (const auto& [path, text] : settings.files)
    script += fmt::format("put {} {}\n", quoted(path), quoted(expand(text, variables)));
  // Last, so that a project's own Node comes first.
  script += fmt::format("PATH=$PATH:{0}/bin:{0}/node/bin\nexec \"$@\"\n", variables.at("volume"));

  wire::CommandSpec spec{.argv = {"sh", "-c", script, launch.agent},
                         .input = true,
                         .overflow = wire::Overflow::block,
                         .ends_in_copies = true};
  for (const auto& argument : launch.harness.command) spec.argv.push_back(expand(argument, variables));
  for (const auto& [name, text] : settings.env) {
    if (auto value = expand(text, variables); !value.empty()) spec.environment[name] = std::move(value);
  }
  return spec;
}

Json mcp_servers_of(const Profile& profile, const machine::Environment& environment) {
  boost::json::array servers;
  for (const auto& [name, server] : profile.mcp_servers) {
    if (server.url.empty()) {
      servers.push_back(JsonObject{{"name", name},
                                   {"command", server.command},
                                   {"args", to_json(server.args)},
                                   {"env", pairs_of(server.env, environment)}});
    } else {
      servers.push_back(JsonObject{{"type", server.type == "sse" ? "sse" : "http"},
                                   {"name", name},
                                   {"url", server.url},
                                   {"headers", pairs_of(server.headers, environment)}});
    }
  }
  return servers;
}

}  // namespace roost::agent
