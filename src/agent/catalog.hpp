#pragma once

// The agents that there are: the built-in ones, and those of the administrator's agents.toml.

#include <variant>

#include "base/fd.hpp"
#include "base/json.hpp"

namespace roost::agent {

struct HarnessSettings {
  std::map<std::string, std::string> env;
  std::map<std::string, std::string> files;  ///< By their path under $HOME.
};
BOOST_DESCRIBE_STRUCT(HarnessSettings, (), (env, files))

/// A program that runs in the machine, and speaks the Agent Client Protocol.
struct Harness : HarnessSettings {
  std::string description;
  std::vector<std::string> packages;  ///< From npm.
  int node = 22;
  std::vector<std::string> command;
  std::vector<std::string> volumes;
  std::string mode;
  std::string ask_mode;
  bool asks = true;
  bool hides_failures = false;  ///< It gives its model's failure as its reply, and ends the turn as usual.
  std::string auth_method;
  std::string instructions_file;
  std::string skills_folder;
  std::string commands_folder;  ///< Without one, Roost writes the user's commands out.
  Duration start_timeout = 5min;
  Duration silence_timeout = 20min;
  std::map<std::string, HarnessSettings> api;  ///< For each model API that it can use.
};
BOOST_DESCRIBE_STRUCT(Harness, (HarnessSettings),
                      (description, packages, node, command, volumes, mode, ask_mode, asks, hides_failures, auth_method,
                       instructions_file, skills_folder, commands_folder, start_timeout, silence_timeout, api))

/// A setting of the hosted agent.
struct Persona {
  std::string description;
  std::string instructions;
  std::optional<std::string> model;
  std::optional<std::vector<std::string>> tools;  ///< Each may end in *. Without them it has all, as of skills.
  std::optional<std::vector<std::string>> skills;
  std::optional<std::string> image;
  bool disposable = false;
};
BOOST_DESCRIBE_STRUCT(Persona, (), (description, instructions, model, tools, skills, image, disposable))

using Definition = std::variant<Harness, Persona>;

/// A table of `file` that has a built-in agent's name changes only the keys that it sets. An error names the line.
std::map<std::string, Definition> read_catalog(const fs::path& file);

}  // namespace roost::agent
